"""The other names that LightGBM knows parameters, objectives and metrics by."""

from typing import Any


def _by_alias(**aliases: str) -> dict[str, str]:
    return {alias: name for name, listed in aliases.items() for alias in listed.split()}


ALIASES = _by_alias(
    bagging_fraction="bagging sub_row subsample",
    bagging_freq="subsample_freq",
    bagging_seed="bagging_fraction_seed",
    bin_construct_sample_cnt="subsample_for_bin",
    boosting="boost boosting_type",
    categorical_feature="cat_column cat_feature categorical_column categorical_features",
    config="config_file",
    convert_model="convert_model_file",
    data="data_filename train train_data train_data_file",
    data_random_seed="data_seed",
    device_type="device",
    drop_rate="rate_drop",
    early_stopping_round="early_stopping early_stopping_rounds n_iter_no_change",
    enable_bundle="bundle is_enable_bundle",
    eval_at="map_at map_eval_at ndcg_at ndcg_eval_at",
    extra_trees="extra_tree",
    feature_contri="fc feature_contrib feature_penalty fp",
    feature_fraction="colsample_bytree sub_feature",
    feature_fraction_bynode="colsample_bynode sub_feature_bynode",
    forcedsplits_filename="forced_splits forced_splits_file forced_splits_filename fs",
    group_column="group group_id query query_column query_id",
    header="has_header",
    histogram_pool_size="hist_pool_size",
    ignore_column="blacklist ignore_feature",
    input_model="model_in model_input",
    is_enable_sparse="enable_sparse is_sparse sparse",
    is_provide_training_metric="is_training_metric train_metric training_metric",
    is_unbalance="unbalance unbalanced_sets",
    label_column="label",
    lambda_l1="l1_regularization reg_alpha",
    lambda_l2="l2_regularization lambda reg_lambda",
    learning_rate="eta shrinkage_rate",
    linear_tree="linear_trees",
    local_listen_port="local_port port",
    machine_list_filename="machine_list machine_list_file mlist",
    machines="nodes workers",
    max_bin="max_bins",
    max_delta_step="max_leaf_output max_tree_output",
    metric="metric_types metrics",
    metric_freq="output_freq",
    min_data_in_leaf="min_child_samples min_data min_data_per_leaf min_samples_leaf",
    min_gain_to_split="min_split_gain",
    min_sum_hessian_in_leaf="min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf",
    monotone_constraints="mc monotone_constraint monotonic_cst",
    monotone_constraints_method="mc_method monotone_constraining_method",
    monotone_penalty="mc_penalty monotone_splits_penalty ms_penalty",
    neg_bagging_fraction="neg_bagging neg_sub_row neg_subsample",
    num_class="num_classes",
    num_iterations="max_iter n_estimators n_iter nrounds num_boost_round num_iteration num_round "
    "num_rounds num_tree num_trees",
    num_leaves="max_leaf max_leaf_nodes max_leaves num_leaf",
    num_machines="num_machine",
    num_threads="n_jobs nthread nthreads num_thread",
    objective="app application loss objective_type",
    output_model="model_out model_output",
    output_result="name_pred pred_name predict_name predict_result prediction_name "
    "prediction_result",
    pos_bagging_fraction="pos_bagging pos_sub_row pos_subsample",
    pre_partition="is_pre_partition",
    predict_contrib="contrib is_predict_contrib",
    predict_leaf_index="is_predict_leaf_index leaf_index",
    predict_raw_score="is_predict_raw_score predict_rawscore raw_score",
    save_binary="is_save_binary is_save_binary_file",
    seed="random_seed random_state",
    snapshot_freq="save_period",
    task="task_type",
    top_k="topk",
    tree_learner="tree tree_learner_type tree_type",
    two_round="two_round_loading use_two_round_loading",
    valid="test test_data test_data_file valid_data valid_data_file valid_filenames",
    verbosity="verbose",
    weight_column="weight",
)

# These cannot change a result: they tune what gbjit does another way, or LightGBM's command line.
HARMLESS = frozenset([
    "deterministic", "enable_bundle", "gpu_use_dp", "is_enable_sparse",
    "is_provide_training_metric", "local_listen_port", "metric_freq", "pre_partition",
    "precise_float_parser", "time_out", "top_k", "two_round",
])  # fmt: skip


def _refused(advice: str, **defaults: Any) -> dict[str, tuple[Any, str]]:
    return {name: (default, advice) for name, default in defaults.items()}


# The rest of LightGBM's parameters. Only their defaults pass, which ask for nothing.
REFUSED = {
    **_refused(
        "it is for LightGBM's command line", task="train", config="", data="", valid="",
        input_model="", output_model="LightGBM_model.txt", snapshot_freq=-1, save_binary=False,
        output_result="LightGBM_predict_result.txt", convert_model="gbdt_prediction.cpp",
        convert_model_language="", saved_feature_importance_type=0,
    ),
    **_refused(
        "it is for predict, not for training", start_iteration_predict=0, num_iteration_predict=-1,
        predict_raw_score=False, predict_leaf_index=False, predict_contrib=False,
        predict_disable_shape_check=False, pred_early_stop=False, pred_early_stop_freq=10,
        pred_early_stop_margin=10,
    ),
    **_refused(
        "give it to Dataset, with the file", header=False, label_column="", weight_column="",
        group_column="", ignore_column="",
    ),
    **_refused("gbjit loads no parsers", parser_config_file=""),
    **_refused("give decay_rate to refit", refit_decay_rate=0.9),
    **_refused(
        "for a cluster, use gbjit.dask and its data_split_mode",
        tree_learner="serial", num_machines=1, machines="", machine_list_filename="",
    ),
    **_refused(
        "gbjit uses the first GPU of CUDA_VISIBLE_DEVICES", num_gpu=1, gpu_platform_id=-1,
        gpu_device_id=-1, gpu_device_id_list="",
    ),
}  # fmt: skip

NOISES = "normal", "logistic", "extreme"  # of survival:aft
BOOSTINGS = _by_alias(gbdt="gbdt gbrt", goss="goss", dart="dart", rf="rf random_forest")

OBJECTIVES = _by_alias(
    regression="regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error "
    "rmse",
    regression_l1="regression_l1 l1 mae mean_absolute_error",
    huber="huber",
    fair="fair",
    poisson="poisson",
    quantile="quantile",
    mape="mape mean_absolute_percentage_error",
    gamma="gamma",
    tweedie="tweedie",
    binary="binary",
    multiclass="multiclass softmax",
    multiclassova="multiclassova multiclass_ova ova ovr",
    cross_entropy="cross_entropy xentropy",
    cross_entropy_lambda="cross_entropy_lambda xentlambda",
    lambdarank="lambdarank",
    rank_xendcg="rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
) | {"survival:aft": "survival:aft", "survival:cox": "survival:cox"}

# Each objective's name also stands for its default metric.
METRICS = _by_alias(
    l2="l2 mean_squared_error mse regression regression_l2",
    rmse="rmse l2_root root_mean_squared_error",
    l1="l1 mae mean_absolute_error regression_l1",
    r2="r2",
    huber="huber",
    fair="fair",
    poisson="poisson",
    quantile="quantile",
    mape="mape mean_absolute_percentage_error",
    gamma="gamma",
    gamma_deviance="gamma_deviance",
    tweedie="tweedie",
    binary_logloss="binary_logloss binary",
    binary_error="binary_error",
    auc="auc",
    average_precision="average_precision",
    multi_logloss="multi_logloss multiclass softmax multiclassova multiclass_ova ova ovr",
    multi_error="multi_error",
    auc_mu="auc_mu",
    cross_entropy="cross_entropy xentropy",
    cross_entropy_lambda="cross_entropy_lambda xentlambda",
    kullback_leibler="kullback_leibler kldiv",
    ndcg="ndcg lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
    map="map mean_average_precision",
    none="none custom na null",
    **{
        "aft-nloglik": "aft-nloglik survival:aft",
        "interval-regression-accuracy": "interval-regression-accuracy",
        "cox-nloglik": "cox-nloglik survival:cox",
    },
)
