"""`fastdpc.tl.cluster` on AnnData objects that scanpy has prepared."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from fastdpc import AutoDPC
from fastdpc.tl import cluster

sc = pytest.importorskip("scanpy")
pd = pytest.importorskip("pandas")

TYPES = np.arange(12).repeat(60)


@pytest.fixture(scope="module")
def prepared_cells():
    """12 types in 3 lineages. `X_lineage` and its graph "coarse" separate only the lineages."""
    rng = np.random.default_rng(0)
    lineage_centers = 30 * np.eye(3, 8)[TYPES // 4]
    type_centers = lineage_centers + 10 * np.eye(4, 8, 3)[TYPES % 4]
    adata = sc.AnnData(rng.normal(size=(len(TYPES), 60)))
    adata.obs["lineage"] = pd.Categorical(np.array(["b", "t", "nk"])[TYPES // 4])
    adata.obsm["X_pca"] = rng.normal(type_centers)
    adata.obsm["X_lineage"] = rng.normal(lineage_centers)
    sc.pp.neighbors(adata)
    sc.pp.neighbors(adata, use_rep="X_lineage", key_added="coarse")
    return adata


@pytest.fixture
def adata(prepared_cells):
    return prepared_cells.copy()


def assert_same_partition(column, expected):
    assert adjusted_rand_score(column.cat.codes, expected) == 1


def test_labels_are_a_categorical_of_strings_in_numeric_order(adata):
    assert cluster(adata) is None
    assert_same_partition(adata.obs["dpc"], TYPES)
    assert list(adata.obs["dpc"].cat.categories) == [str(label) for label in range(12)]
    assert list(adata.obs) == ["lineage", "dpc"]


def test_existing_graph_is_reused_without_coordinates(adata):
    adata.obsm.clear()
    cluster(adata)
    cluster(adata, neighbors_key="coarse", key_added="lineages")
    assert_same_partition(adata.obs["dpc"], TYPES)
    assert_same_partition(adata.obs["lineages"], TYPES // 4)
    assert adata.uns["lineages"]["params"]["neighbors_key"] == "coarse"


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_use_rep_overrides_the_graph(adata, container):
    values = container(adata.obsm["X_lineage"])
    adata.obsm["other"] = values.set_axis(adata.obs_names) if container is pd.DataFrame else values
    cluster(adata, use_rep="other")
    cluster(adata, use_rep="other", restrict_to=("lineage", ["b", "t"]))
    assert_same_partition(adata.obs["dpc"], TYPES // 4)
    assert list(adata.obs["dpc_R"].cat.categories) == ["b-t,0", "b-t,1", "nk"]


def test_default_input_without_a_graph_is_pca_then_narrow_x(adata):
    del adata.uns["neighbors"]
    narrow = sc.AnnData(adata.obsm["X_lineage"])
    for data, use_rep, expected in (adata, "X_pca", TYPES), (narrow, "X", TYPES // 4):
        cluster(data)
        assert_same_partition(data.obs["dpc"], expected)
        assert data.uns["dpc"]["params"]["use_rep"] == use_rep


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_graph_distances_are_converted_to_euclidean(metric):
    adata = sc.AnnData(np.random.default_rng(0).normal(size=(400, 4)))
    sc.pp.neighbors(adata, n_neighbors=30, metric=metric)
    distances = adata.obsp["distances"].copy()
    cluster(adata, 6)
    X = normalize(adata.X) if metric == "cosine" else adata.X
    expected = AutoDPC(6, metric="precomputed").fit(kneighbors_graph(X, 29, mode="distance"))
    assert_same_partition(adata.obs["dpc"], expected.labels_)
    assert (adata.obsp["distances"] != distances).nnz == 0


def test_dense_distances_are_accepted(adata):
    sc.pp.neighbors(adata, knn=False, method="gauss")
    cluster(adata)
    assert_same_partition(adata.obs["dpc"], TYPES)


def test_copy_leaves_the_input_unchanged(adata):
    result = cluster(adata, 3, use_rep="X_pca", copy=True)
    assert_same_partition(result.obs["dpc"], TYPES // 4)
    assert result.uns["dpc"]["params"]["n_clusters"] == 3
    assert "dpc" not in adata.obs
    assert "dpc" not in adata.uns


def test_view_is_clustered_without_changing_its_parent(adata):
    view = adata[TYPES < 4]
    cluster(view)
    assert_same_partition(view.obs["dpc"], TYPES[TYPES < 4])
    assert "dpc" not in adata.obs
    assert "dpc" not in adata.uns


@pytest.mark.parametrize("use_rep", [None, "X_pca"])
def test_restrict_to_names_categories_as_leiden_does(adata, use_rep):
    restriction = "lineage", ["t", "b"]
    cluster(adata, restrict_to=restriction, use_rep=use_rep)
    sc.tl.leiden(adata, 0.1, restrict_to=restriction, flavor="igraph", n_iterations=2)
    assert_same_partition(adata.obs["dpc_R"], TYPES.clip(max=8))
    assert list(adata.obs["dpc_R"].cat.categories) == list(adata.obs["leiden_R"].cat.categories)


def test_restrict_to_labels_cells_without_selected_neighbors(adata):
    adata.obs.loc[adata.obs_names[-1], "lineage"] = "b"
    adata.obs.loc[adata.obs_names[-2], "lineage"] = np.nan
    cluster(adata, restrict_to=("lineage", ["b"]))
    column = adata.obs["dpc_R"]
    assert list(column.cat.categories) == ["b,0", "b,1", "b,2", "b,3", "nk", "t"]
    assert column.iloc[-1].startswith("b,")
    assert np.flatnonzero(column.isna()).tolist() == [adata.n_obs - 2]


def test_layers_are_added_and_removed_with_their_result(adata):
    cluster(adata, use_rep="X_pca", add_layers=True)
    layers = AutoDPC().fit(adata.obsm["X_pca"]).layers_
    keys = adata.uns["dpc"]["layer_keys"]
    assert len(keys) == len(layers) > 1
    for key, layer in zip(keys, layers, strict=True):
        np.testing.assert_array_equal(adata.obs[key].astype(int), layer.labels)
    cluster(adata)
    assert list(adata.obs) == ["lineage", "dpc"]


@pytest.mark.parametrize("restrict_to", [None, ("lineage", ["b"])])
def test_noise_is_a_missing_value(adata, restrict_to):
    adata.obsm["X_pca"][0] += 100
    cluster(adata, use_rep="X_pca", label_noise=True, restrict_to=restrict_to, key_added="result")
    is_missing = adata.obs["result"].isna()
    assert is_missing.iloc[0]
    assert is_missing.mean() < 0.05


def test_result_survives_write_h5ad(adata, tmp_path):
    cluster(adata, add_layers=True, label_noise=True)
    cluster(adata, use_rep="X_pca", restrict_to=("lineage", ("b", "t")), period=[99] + [None] * 7)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    loaded = sc.read_h5ad(tmp_path / "cells.h5ad")
    pd.testing.assert_frame_equal(loaded.obs, adata.obs)
    for key in "dpc", "dpc_R":
        np.testing.assert_equal(loaded.uns[key], adata.uns[key])
    cluster(loaded)
    assert list(loaded.obs) == ["lineage", "dpc", "dpc_R"]


def test_scanpy_ranks_genes_by_the_result(adata):
    adata.X = abs(adata.X)
    adata.X[TYPES == 0, 7] += 5
    cluster(adata)
    sc.tl.rank_genes_groups(adata, "dpc")
    assert adata.uns["rank_genes_groups"]["names"][adata.obs["dpc"].iloc[0]][0] == "7"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_rep": "X_umap"}, "use_rep='X_umap' is not"),
        ({"neighbors_key": "other"}, "neighbors_key='other' is not"),
        ({"use_rep": "X_pca", "neighbors_key": "coarse"}, "cannot be combined"),
        ({"metric": "cosine"}, "metric='cosine' cannot apply"),
        ({"restrict_to": ("batch", ["b"])}, "column 'batch'"),
        ({"restrict_to": ("lineage", "b")}, "list of categories, not 'b'"),
        ({"restrict_to": ("lineage", [])}, "non-empty list"),
        ({"restrict_to": ("lineage", ["b", 1])}, r"names \[1\]"),
        ({"n_clusters": 0}, "n_clusters"),
    ],
)
def test_invalid_option_raises_before_any_change(adata, options, message):
    with pytest.raises(ValueError, match=message):
        cluster(adata, **options)
    assert list(adata.obs) == ["lineage"]


def test_missing_input_raises(adata):
    del adata.obsp["distances"]
    with pytest.raises(ValueError, match=r"not in obsp\['distances'\]"):
        cluster(adata)
    with pytest.raises(ValueError, match="60 variables"):
        cluster(sc.AnnData(adata.X))
    with pytest.raises(ValueError, match="X is None"):
        cluster(sc.AnnData(obs=adata.obs))


def test_restrict_to_accepts_integer_categories(adata):
    adata.obs["batch"] = TYPES // 4
    cluster(adata, restrict_to=("batch", [0]))
    assert list(adata.obs["dpc_R"].cat.categories) == ["0,0", "0,1", "0,2", "0,3", "1", "2"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_backed_matrix_is_clustered(adata, tmp_path, container):
    sc.AnnData(container(adata.obsm["X_pca"])).write_h5ad(tmp_path / "cells.h5ad")
    backed = sc.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    cluster(backed)
    assert_same_partition(backed.obs["dpc"], TYPES)
