"""The one function of torch-scatter that rogue-net calls. The package is slow to build."""


def scatter(src, index, dim, out=None, dim_size=None, reduce="sum"):
    if dim != 0 or index.ndim != 1 or reduce not in ("mean", "max"):
        raise NotImplementedError("this stand-in has only what rogue-net uses")
    if out is None:
        rows = int(index.max()) + 1 if dim_size is None else dim_size
        out = src.new_zeros(rows, *src.shape[1:])
    rows_of_values = index.view(-1, *[1] * (src.ndim - 1)).expand_as(src)
    reduction = "amax" if reduce == "max" else reduce
    return out.scatter_reduce_(0, rows_of_values, src, reduction, include_self=False)
