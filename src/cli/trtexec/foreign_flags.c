#include "foreign_flags.h"

#include "log.h"

#include <string.h>

typedef struct {
    const char *flags; /* each between spaces; with "=VALUE" for that value alone */
    bool is_refused;
    const char *reason;
} verdict;

/* The first that has the flag decides. */
static const verdict verdicts[] = {
    {" --explicitBatch --batch=1 --maxBatch=1 ", false, "the batch is always part of the shapes"},
    {" --batch --maxBatch ", true, "give the batch in --shapes"},
    {" --stronglyTyped ", false, "the model's types are kept unless a flag asks for others"},
    {" --useCudaGraph --noCudaGraph ", false, "Ingot replays CUDA graphs by itself"},
    {" --useSpinWait --noSpinWait --threads --exposeDMA --useManagedMemory --persistentCacheRatio "
     "--allocationStrategy --asyncFileReader --allowWeightStreaming --weightStreamingBudget "
     "--maxAuxStreams --monitorMemory --timeDeserialize --timeRefit --dumpRefit "
     "--dumpOptimizationProfile --getPlanVersionOnly ",
     false, "it is about TensorRT's runtime"},
    {" --separateProfileRun ", false, "layers are always timed in a run of their own"},
    {" --refit ", false, "every engine can be refitted, with `ingot refit`"},
    {" --stripWeights --stripAllWeights --weightless ", false, "the engine keeps its weights"},
    {" --hardwareCompatibilityLevel --versionCompatible --vc --excludeLeanRuntime --useRuntime "
     "--leanDLLPath --runtimePlatform --pluginInstanceNorm --pi --setPluginsToSerialize "
     "--ignoreParsedPluginLibs ",
     false, "an engine loads in later versions and on other devices as it is"},
    {" --sparsity=force ", true, "it would change the weights"},
    {" --avgTiming --minTiming --tacticSources --sparsity --heuristic --preview --maxTactics "
     "--noBuilderCache --noCompilationCache --errorOnTimingCacheMiss --tilingOptimizationLevel "
     "--l2LimitForTiling --directIO --tempdir --tempfileControls --calibProfile "
     "--distributiveIndependence --enableUInt8AsymmetricQuantizationDLA --tuneBuildRoutes "
     "--tuneBuildRouteFile --tuningSearch --tuningTimeOut --tuningCacheFile --setBuildRoute ",
     false, "it is about TensorRT's builder"},
    {" --useDLACore=-1 --allowGPUFallback ", false, "everything runs on the one device"},
    {" --useDLACore --buildDLAStandalone --layerDeviceTypes ", true, "Ingot does not use the DLA"},
    {" --fp8 --int4 ", true, "Ingot has no type under 8 bits, and no 8-bit floats"},
    {" --deploy --model --uff --uffInput --uffNHWC --output ", true,
     "Caffe and UFF are not read; give --onnx an ONNX file or the frozen graph itself"},
    {" --safe --consistency --restricted ", true, "Ingot has no safety runtime"},
    {" --markDebug --markUnfusedTensorsAsDebugTensors --saveDebugTensors --saveAllDebugTensors ",
     true, "use `ingot run --output NAME`, or `ingot verify`"},
    {" --refitFromOnnx ", true, "use `ingot refit`"}};

static bool lists(const char *flags, const char *flag, const char *value)
{
    const size_t length = strlen(flag), value_length = strlen(value);
    for (const char *at = flags; (at = strstr(at, flag)); at += length) {
        const char *after = at + length;
        if (at[-1] != ' ') continue;
        if (*after == ' ') return true;
        if (*after == '=' && strncmp(after + 1, value, value_length) == 0 &&
            after[1 + value_length] == ' ')
            return true;
    }
    return false;
}

ingot_status trt_take_foreign_flag(const char *flag, const char *value, ingot_error *error)
{
    bool is_flag = *flag == '-' && !strchr(flag, ' ');
    for (const verdict *v = verdicts; is_flag && v < verdicts + CLI_COUNT(verdicts); v++) {
        if (!lists(v->flags, flag, value)) continue;
        if (v->is_refused)
            return CLI_FAIL(error, "%s%s%s is not supported: %s", flag, *value ? "=" : "", value,
                            v->reason);
        trt_log(TRT_INFO, "Note: %s has no effect: %s", flag, v->reason);
        return INGOT_OK;
    }
    return CLI_FAIL(error, "Unknown option: %s %s", flag, value);
}
