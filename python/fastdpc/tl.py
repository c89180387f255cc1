"""Clustering of AnnData objects, with the conventions of `scanpy.tl`.

pandas and natsort are dependencies of anndata and not of fastdpc, so functions import them.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from ._auto import AutoDPC
from ._utils.arrays import Integers, Mask

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["cluster"]

_DEFAULT_KEY = "dpc"
#: As in scanpy, `adata.X` is a default representation only up to this number of variables.
_MAX_DIRECT_VARIABLES = 50
#: These are proportional to squared Euclidean distances, so their square root is a metric.
_SQUARED_METRICS = ("cosine", "correlation", "sqeuclidean")


def cluster(
    adata: "AnnData",
    n_clusters: int | None = None,
    *,
    key_added: str = _DEFAULT_KEY,
    use_rep: str | None = None,
    neighbors_key: str | None = None,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    add_layers: bool = False,
    copy: bool = False,
    **parameters: Any,
) -> "AnnData | None":
    """Cluster cells with `AutoDPC`, and store the result as `scanpy.tl.leiden` does.

    The default input is the first that exists of the graph of `scanpy.pp.neighbors`,
    ``adata.obsm["X_pca"]``, and an ``adata.X`` of at most 50 variables.

    Parameters
    ----------
    adata : AnnData
    n_clusters : int, optional
        The exact number of clusters. By default it is chosen automatically.
    key_added : str, default="dpc"
        The labels are stored in ``adata.obs[key_added]``, as a categorical of "0", "1", ..., and
        the parameters in ``adata.uns[key_added]["params"]``.
    use_rep : str, optional
        Cluster ``adata.obsm[use_rep]``, or ``adata.X`` for "X", instead of a graph.
    neighbors_key : str, optional
        Cluster the graph that `scanpy.pp.neighbors` stored with this ``key_added``.
    restrict_to : (str, sequence of str), optional
        A column of ``adata.obs``, and the categories whose cells are clustered. For ["a", "b"] the
        labels are "a-b,0", "a-b,1", ..., and other cells keep their category. The default
        `key_added` becomes "dpc_R".
    add_layers : bool, default=False
        Also store `AutoDPC.layers_`, from coarse to fine, in the columns "<key_added>_layer_0", ...
        ``adata.uns[key_added]["layer_keys"]`` lists them.
    copy : bool, default=False
        Return a modified copy, and leave `adata` unchanged.
    **parameters
        Passed to `AutoDPC`. With ``label_noise=True``, noise has a missing value.

    Returns
    -------
    AnnData or None
        The copy, if `copy` is true.
    """
    model = AutoDPC(n_clusters, **parameters)
    if use_rep is not None and neighbors_key is not None:
        raise ValueError(
            f"use_rep={use_rep!r} cannot be combined with neighbors_key={neighbors_key!r}."
        )
    if use_rep is None and neighbors_key is None and "neighbors" in adata.uns:
        neighbors_key = "neighbors"
    if neighbors_key is None:
        use_rep = _choose_representation(adata) if use_rep is None else use_rep
        data = _get_representation(adata, use_rep)
    elif "metric" in parameters:
        raise ValueError(
            f"metric={model.metric!r} cannot apply to the graph of adata.uns[{neighbors_key!r}]. "
            "Pass it to scanpy.pp.neighbors, or set use_rep."
        )
    else:
        data, model.metric = _read_distances(adata, neighbors_key), "precomputed"

    options = model.get_params() | {"use_rep": use_rep, "neighbors_key": neighbors_key}
    if restrict_to is not None:
        is_selected = _select_cells(adata, *restrict_to)
        data = data[is_selected]
        if model.metric == "precomputed":
            data = data[:, is_selected]
        options |= {
            "restrict_key": restrict_to[0],
            "restrict_categories": [*map(str, restrict_to[1])],
        }
        if key_added == _DEFAULT_KEY:
            key_added += "_R"

    model.fit(data)
    layers = model.layers_ if add_layers else []
    layer_labels = {f"{key_added}_layer_{i}": layer.labels for i, layer in enumerate(layers)}
    columns = {
        key: _create_column(adata, labels, restrict_to)
        for key, labels in {key_added: model.labels_, **layer_labels}.items()
    }

    adata = adata.copy() if copy else adata
    # The layers of a previous call with this key describe the result that is being replaced.
    previous_layer_keys = list(adata.uns.get(key_added, {}).get("layer_keys", []))
    adata.obs = adata.obs.drop(columns=previous_layer_keys, errors="ignore").assign(**columns)
    if model.period is not None:
        options["period"] = np.asarray(model.period, dtype=float)  # h5ad has no None in an array
    stored_options = {name: value for name, value in options.items() if value is not None}
    adata.uns[key_added] = {"params": stored_options}
    if add_layers:
        adata.uns[key_added]["layer_keys"] = list(layer_labels)
    return adata if copy else None


def _choose_representation(adata: "AnnData") -> str:
    if "X_pca" in adata.obsm:
        return "X_pca"
    if adata.n_vars > _MAX_DIRECT_VARIABLES:
        raise ValueError(
            f"adata has {adata.n_vars} variables, no neighbour graph and no obsm['X_pca']. Run "
            "scanpy.pp.pca first, or set use_rep='X' to cluster all variables."
        )
    return "X"


def _get_representation(adata: "AnnData", use_rep: str) -> Any:
    if use_rep != "X" and use_rep not in adata.obsm:
        raise ValueError(f"use_rep={use_rep!r} is not 'X' or a key of obsm: {list(adata.obsm)}.")
    data = adata.X if use_rep == "X" else adata.obsm[use_rep]
    if data is None:
        raise ValueError(f"adata.X is None. Set use_rep to a key of obsm: {list(adata.obsm)}.")
    return data[:] if use_rep == "X" and adata.isbacked else data


def _read_distances(adata: "AnnData", neighbors_key: str) -> Any:
    """Return the distances of the graph that ``adata.uns[neighbors_key]`` describes."""
    if neighbors_key not in adata.uns:
        raise ValueError(
            f"neighbors_key={neighbors_key!r} is not in adata.uns. Run "
            f"scanpy.pp.neighbors(adata, key_added={neighbors_key!r}) first."
        )
    description = adata.uns[neighbors_key]
    distances_key = description.get("distances_key", "distances")
    if distances_key not in adata.obsp:
        raise ValueError(
            f"The distances of adata.uns[{neighbors_key!r}] are not in obsp[{distances_key!r}]. "
            "Run scanpy.pp.neighbors again, or set use_rep."
        )
    distances = adata.obsp[distances_key]
    distances = sparse.csr_array(distances) if sparse.issparse(distances) else np.asarray(distances)
    if description.get("params", {}).get("metric") in _SQUARED_METRICS:
        distances = distances.copy()
        values: Any = distances.data if sparse.issparse(distances) else distances
        np.sqrt(values.clip(min=0), out=values)
    return distances


def _select_cells(adata: "AnnData", key: str, categories: Sequence[str]) -> Mask:
    """Return the mask of the cells whose ``adata.obs[key]`` is one of `categories`."""
    if key not in adata.obs:
        raise ValueError(f"restrict_to names the column {key!r}, which is not in adata.obs.")
    if isinstance(categories, str) or len(categories) == 0:
        raise ValueError(
            f"restrict_to requires a non-empty list of categories, not {categories!r}."
        )
    values = adata.obs[key].astype("string")
    existing = list(values.dropna().unique())
    if missing := [category for category in categories if str(category) not in existing]:
        raise ValueError(
            f"restrict_to names {missing}, but the cells of obs[{key!r}] have only {existing}."
        )
    return values.isin(map(str, categories)).to_numpy(dtype=bool)


def _create_column(
    adata: "AnnData", labels: Integers, restrict_to: tuple[str, Sequence[str]] | None
) -> Any:
    """Return a categorical of strings in natural order, in which label −1 is a missing value."""
    import pandas as pd
    from natsort import natsorted

    prefix = "" if restrict_to is None else "-".join(map(str, restrict_to[1])) + ","
    names = [f"{prefix}{label}" for label in range(labels.max() + 1)]
    column = pd.Categorical.from_codes(labels, names)
    if restrict_to is None:
        return column
    values = adata.obs[restrict_to[0]].astype("string").to_numpy(dtype=object, na_value=None)
    values[_select_cells(adata, *restrict_to)] = column
    return pd.Categorical(values, natsorted(pd.Series(values).dropna().unique()))
