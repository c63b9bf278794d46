"""Each peer's suite, the names in it that become drop-ins, and the tests that are expected to fail."""

from typing import NamedTuple

PRIVATE, WORDING, DOCUMENTED = "private names", "wording", "documented differences"


class Suite(NamedTuple):
    distribution: str
    tests: str  # a module of the installed package
    home: str  # the module from which the tests take the originals
    drop_ins: str
    names: dict[str, str]  # each original's drop-in
    expected: dict[str, tuple[str, str]]  # the kind and the reason of each failure, by a pattern for the test's name
    late: tuple[str, ...] = ()  # the names that its tests import while they run


def _same(*names):
    return {name: name for name in names}


# Each documented difference is in docs/drop-ins.md.
SUITES = {
    "test_kdtree": Suite(
        "scipy",
        "scipy.spatial.tests.test_kdtree",
        "scipy.spatial",
        "nearmost.scipy",
        _same("KDTree", "cKDTree"),
        {
            r"test_kdtree_weights\[": (PRIVATE, "calls _build_weights"),
            "test_query_raises_for_k_none": (WORDING, "the refusal of k=None"),
            "test_kdtree_complex_data": (WORDING, "the refusal of complex data"),
            r"test_query_pairs_eps\[": (DOCUMENTED, "eps never adds a pair from beyond the radius"),
            "test_return_sorted_None": (DOCUMENTED, "a lone query's list ascends too"),
            r"test_ckdtree_parallel\[": (DOCUMENTED, "workers=-1 is nearmost's threads, and needs no os.cpu_count"),
        },
    ),
    "test_neighbors": Suite(
        "scikit-learn",
        "sklearn.neighbors.tests.test_neighbors",
        "sklearn.neighbors",
        "nearmost.sklearn",
        _same(
            "NearestNeighbors",
            "KNeighborsClassifier",
            "KNeighborsRegressor",
            "KNeighborsTransformer",
            "RadiusNeighborsTransformer",
        ),
        {
            r"test_auto_algorithm\[.*-euclidean-None-kd_tree": (PRIVATE, "reads _fit_method"),
            "test_nearest_neighbors_validate_params": (WORDING, "the refusal of a mode"),
            "test_KNeighborsClassifier_raise_on_all_zero_weights": (WORDING, "the refusal of a sample with no vote"),
            r"test_radius_neighbors_sort_results\[.*-euclidean": (DOCUMENTED, "sort_results needs no return_distance"),
            "test_k_and_radius_neighbors_(duplicates|train_is_not_query)": (DOCUMENTED, "rows are nearest first"),
            "test_predict_sparse_ball_kd_tree": (DOCUMENTED, "algorithm has no effect, so sparse queries are answered"),
        },
    ),
    "test_k_means": Suite(
        "scikit-learn",
        "sklearn.cluster.tests.test_k_means",
        "sklearn.cluster",
        "nearmost.sklearn",
        _same("KMeans"),
        {
            r"test_(kmeans_init_auto_with_initial_centroids|n_init_auto)\[KMeans": (PRIVATE, "reads _n_init"),
            r"test_wrong_params\[.*(n_samples|initial centers).*-KMeans": (WORDING, "the refusal of wrong shapes"),
            r"test_kmeans_warns_less_centers_than_unique_points": (WORDING, "the end of the warning"),
            r"test_warning_n_init_precomputed_centers\[KMeans": (WORDING, "the end of the warning"),
            r"test_kmeans_relocated_clusters\[.*dense": (DOCUMENTED, "empty clusters move by nearmost's rule"),
            r"test_dense_sparse\[.*-KMeans": (
                DOCUMENTED,
                "sparse input is handed over, and so is seeded in another way",
            ),
            r"test_kmeans_verbose\[": (DOCUMENTED, "verbose prints one line"),
            "test_warning_elkan_1_cluster": (DOCUMENTED, "algorithm has no effect, so there is nothing to warn of"),
        },
    ),
    "test_kd_tree": Suite(
        "pyresample",
        "pyresample.test.test_kd_tree",
        "pyresample.kd_tree",
        "nearmost.pyresample",
        _same(
            "resample_nearest",
            "resample_gauss",
            "resample_custom",
            "get_neighbour_info",
            "get_sample_from_neighbour_info",
            "XArrayResamplerNN",
        ),
        {"test_nearest_area_2d_to_area_1n": (DOCUMENTED, "data of 50 by 10 on an area of 10 by 50 is refused")},
        late=("XArrayResamplerNN",),
    ),
    "test_nearest": Suite(
        "pyresample",
        "pyresample.test.test_resamplers.test_nearest",
        "pyresample.future.resamplers",
        "nearmost.pyresample",
        {"KDTreeNearestXarrayResampler": "NearestResampler"},
        {r"test_inconsistent_input_shapes\[.*'mask'": (WORDING, "the refusal of a mask's shape")},
    ),
    "test_tree": Suite(
        "pykdtree",
        "pykdtree.test_tree",
        "pykdtree.kdtree",
        "nearmost.pykdtree",
        _same("KDTree"),
        {
            "test_empty_fail": (WORDING, "the refusal of wrong shapes"),
            "test3d_float32_mismatch2": (DOCUMENTED, "a float32 tree takes queries of any type"),
            "test128d_fail": (DOCUMENTED, "there may be more than 127 dimensions"),
        },
    ),
}
