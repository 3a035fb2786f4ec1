// Whole tensors at any strides. The host defines Element0, Element1... as their types.

struct Arguments {
    Fixed v;
    Operands o;
};

template <class T>
INLINE T &element(const ig_strided &tensor, i64 i, i64 j = 0, i64 k = 0, i64 l = 0)
{
    return ((T *)tensor.data)[i * tensor.strides[0] + j * tensor.strides[1] +
                              k * tensor.strides[2] + l * tensor.strides[3]];
}

#define GET(tensor, ...) widen(element<Element##tensor>(a.v.tensors[tensor], __VA_ARGS__))
#define SET(tensor, value, ...)                                                                    \
    narrow(element<Element##tensor>(a.v.tensors[tensor], __VA_ARGS__), value)
#define SIZE(tensor, axis) a.v.tensors[tensor].dims[axis]
