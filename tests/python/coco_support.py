"""Scores a detector on pictures of coco100, with pycocotools."""

import numpy as np
from PIL import Image

from vision_support import results

# COCO's ids for its 80 classes.
CATEGORIES = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def truth_of(pictures):
    images, boxes = [], []
    for path in pictures:
        images.append({"id": int(path.stem)})
        width, height = Image.open(path).size
        labels = path.parents[1] / "labels" / f"{path.stem}.txt"
        for line in labels.read_text().splitlines() if labels.exists() else []:
            index, x, y, w, h = np.array(line.split(), float) * [1, width, height, width, height]
            box = {"bbox": [x - w / 2, y - h / 2, w, h], "area": w * h, "iscrowd": 0}
            ids = {"image_id": int(path.stem), "category_id": CATEGORIES[int(index)]}
            boxes.append({"id": len(boxes) + 1, **ids, **box})
    categories = [{"id": category} for category in CATEGORIES]
    return {"info": {}, "images": images, "annotations": boxes, "categories": categories}


def ap50(device, model, pictures):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    saves = ["-o", device.scratch, "--save-coco", "--no-pictures", "--overwrite"]
    results(device, "detect", model, *pictures, "--score", "0.01", "--iou", "0.45", *saves)
    truth = COCO()
    truth.dataset = truth_of(pictures)
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(str(device.scratch / "coco.json")), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[1]


def coco_pictures(data):
    return sorted((data / "coco100/images").iterdir())
