"""Exports a network of real_networks.py, and records what PyTorch makes of its inputs.

python exporters.py FOLDER NETWORK seeded|trained EXPORTER...
"""

import json
import math
import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from real_networks import NETWORKS, draw, make_inputs, patchwork

TORCHVISION = {
    "mobilenet_v3": ("mobilenet_v3_large", {}),
    "efficientnet": ("efficientnet_b0", {}),
    "convnext": ("convnext_tiny", {}),
    "swin": ("swin_t", {}),
    "deeplab_v3": ("deeplabv3_resnet50", {"weights_backbone": None}),
    "r3d": ("r3d_18", {}),
    "ssdlite": ("ssdlite320_mobilenet_v3_large", {"weights_backbone": None}),
    "mask_rcnn": (
        "maskrcnn_resnet50_fpn",
        {
            "weights_backbone": None,
            "min_size": 128,
            "max_size": 192,
            "rpn_post_nms_top_n_test": 100,
        },
    ),
}
TRANSFORMERS = {
    "resnet50": "AutoModelForImageClassification",
    "vit": "AutoModelForImageClassification",
    "detr": "AutoModelForObjectDetection",
    "minilm": "AutoModel",
    "whisper": "AutoModel",
}
OUTPUTS = {
    "deeplab_v3": ["out"],
    "ssdlite": ["boxes", "labels", "scores"],
    "mask_rcnn": ["boxes", "labels", "scores", "masks"],
    "detr": ["logits", "pred_boxes"],
    "minilm": ["last_hidden_state", "pooler_output"],
    "whisper": ["last_hidden_state"],
}
DETECTIONS = 20
SPREAD = 0.7
CONTRASTS = 0, 1, 1


class Wrapper(nn.Module):
    """Takes tensors and gives a tuple of them."""

    def __init__(self, name, net):
        super().__init__()
        self.net, self.outputs = net, OUTPUTS.get(name, ["logits"])
        self.detects = NETWORKS[name].kind == "detector"
        self.options = {"interpolate_pos_encoding": True} if name == "vit" else {}

    def forward(self, x, mask=None):
        options = self.options if mask is None else {"attention_mask": mask}
        result = self.net([x])[0] if self.detects else self.net(x, **options)
        if isinstance(result, torch.Tensor):
            return (result,)
        return tuple(result[key] for key in self.outputs)


def architecture(name, trained):
    if name in TORCHVISION:
        import torchvision

        builder, options = TORCHVISION[name]
        return torchvision.models.get_model(builder, **options)
    import transformers

    kind, hub_name = getattr(transformers, TRANSFORMERS[name]), NETWORKS[name].hub_name
    if trained:
        net = kind.from_pretrained(hub_name)
    else:
        net = kind.from_config(transformers.AutoConfig.from_pretrained(hub_name))
    return net.encoder if name == "whisper" else net


def seed_weights(net):
    """Returns the shapes that were drawn, by seed. Vectors are coarse, so that they pack well."""
    torch.manual_seed(0)
    shapes = []
    for module in net.modules():
        own = dict(module.named_parameters(recurse=False))
        if hasattr(module, "running_mean"):
            own = {"weight": module.weight, "bias": module.bias}
        for role, values in own.items():
            noise = torch.randint(-4, 5, values.shape) / 32
            if role == "layer_scale":
                values.copy_(0.5 + noise)
            elif values.ndim > 1:
                fan_in = 1 if isinstance(module, nn.Embedding) else math.prod(values.shape[1:])
                values.copy_(torch.from_numpy(draw(len(shapes), values.shape)) * fan_in**-0.5)
                shapes.append(list(values.shape))
            elif role == "weight":
                values.copy_(1 + noise)
            else:
                # A bias before a ReLU keeps a random network from amplifying rounding errors.
                values.copy_(noise + 0.75 * hasattr(module, "running_mean"))
    return shapes


def fit_batch_norm(norm, arguments):
    """The floor on the variance keeps a channel that is still in this sample from exploding."""
    x = arguments[0].transpose(0, 1).flatten(1)
    norm.running_mean.copy_(x.mean(1).bfloat16())
    norm.running_var.copy_((x.var(1, correction=0) + 0.05 * x.square().mean()).bfloat16())


def fit_head(spread):
    """A hook that centres each channel of a layer's output, and scales all of them."""

    def hook(layer, arguments, y):
        mean = y.transpose(0, 1).flatten(1).mean(1)
        centred = y - mean.view(-1, *[1] * (y.ndim - 2))
        gain = spread / centred.std()
        layer.weight.mul_(gain)
        layer.bias.sub_(mean).mul_(gain)
        return centred * gain

    return hook


def calibrate(name, model):
    """Fits the network to a sample, so that activations neither vanish nor explode."""
    net, network = model.net, NETWORKS[name]
    norms = [module for module in net.modules() if hasattr(module, "running_mean")]
    hooks = [norm.register_forward_pre_hook(fit_batch_norm) for norm in norms]
    if name == "ssdlite":
        for level in net.head.classification_head.module_list:
            hooks.append(level[-1].register_forward_hook(fit_head(SPREAD)))
    if name == "mask_rcnn":
        hooks.append(net.roi_heads.box_predictor.cls_score.register_forward_hook(fit_head(SPREAD)))
        net.rpn.head.bbox_pred.weight.mul_(0.2)
    if model.detects:
        # Faint pictures, so that a blank one is ordinary and those of the test stand out.
        sample = patchwork(np.random.default_rng(99), [len(CONTRASTS), *network.shape(0)])
        pictures = zip(torch.from_numpy(sample), CONTRASTS, strict=True)
        net([(picture - 0.5) * contrast + 0.5 for picture, contrast in pictures])
    elif norms:
        model(*tensors(network, 0))
    for hook in hooks:
        hook.remove()
    if name == "mask_rcnn":
        labels_in_blank = model(*tensors(network, network.all_runs[-1]))[1]
        net.roi_heads.box_predictor.cls_score.bias[labels_in_blank] = -10
    if model.detects:
        choose_threshold(network, model)


def choose_threshold(network, model):
    """Keeps the best detections of each picture, and none of the blank one."""
    heads = getattr(model.net, "roi_heads", model.net)
    *scores, blank = (model(*tensors(network, run))[2] for run in network.all_runs)
    wanted = min(found[:DETECTIONS].min() for found in scores)
    heads.score_thresh = float(max(wanted * 0.99, blank.max() * 1.05 if len(blank) else 0))


def tensors(network, run):
    return tuple(torch.from_numpy(x) for x in make_inputs(network, run))


def export(model, network, exporter, path):
    example = tensors(network, 0)
    names = ["x", "mask"][: len(example)]
    axes = network.dynamic_axes(exporter)
    if exporter == "dynamo":
        options = {"dynamic_shapes": [axes] * len(names), "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": dict.fromkeys(names, axes), "opset_version": 17}
        if model.detects:
            options["dynamic_axes"] |= {output: {0: "found"} for output in model.outputs}
    torch.onnx.export(
        model,
        example,
        path,
        input_names=names,
        output_names=model.outputs,
        dynamo=exporter == "dynamo",
        **options,
    )


def write_whole(path, write):
    """Another process may be making the same file."""
    partial = path.with_name(f"{os.getpid()}.{path.name}")
    write(partial)
    partial.replace(path)


@torch.no_grad()
def main(folder, name, weights, *exporters):
    folder, network = Path(folder), NETWORKS[name]
    folder.mkdir(parents=True, exist_ok=True)
    model = Wrapper(name, architecture(name, weights == "trained")).eval()
    if weights == "seeded":
        shapes = json.dumps(seed_weights(model))
        write_whole(folder / "draws.json", lambda path: path.write_text(shapes))
        calibrate(name, model)
    outputs = {
        f"{run}.{i}": y.numpy()
        for run in network.all_runs
        for i, y in enumerate(model(*tensors(network, run)))
    }
    write_whole(folder / "expected.npz", lambda path: np.savez(path, **outputs))
    for exporter in exporters:
        path = folder / f"{exporter}.onnx"
        write_whole(path, lambda path, exporter=exporter: export(model, network, exporter, path))


if __name__ == "__main__":
    main(*sys.argv[1:])
