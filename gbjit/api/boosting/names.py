"""The other names that LightGBM knows parameters, objectives and metrics by."""


def _by_alias(**aliases: str) -> dict[str, str]:
    return {alias: name for name, listed in aliases.items() for alias in listed.split()}


ALIASES = _by_alias(
    bagging_fraction="bagging sub_row subsample",
    bagging_freq="subsample_freq",
    bagging_seed="bagging_fraction_seed",
    bin_construct_sample_cnt="subsample_for_bin",
    boosting="boost boosting_type",
    categorical_feature="cat_column cat_feature categorical_column categorical_features",
    data_random_seed="data_seed",
    device_type="device",
    early_stopping_round="early_stopping early_stopping_rounds n_iter_no_change",
    enable_bundle="bundle is_enable_bundle",
    eval_at="ndcg_at ndcg_eval_at",
    feature_fraction="colsample_bytree sub_feature",
    histogram_pool_size="hist_pool_size",
    is_unbalance="unbalance unbalanced_sets",
    lambda_l1="l1_regularization reg_alpha",
    lambda_l2="l2_regularization lambda reg_lambda",
    learning_rate="eta shrinkage_rate",
    max_bin="max_bins",
    max_delta_step="max_leaf_output max_tree_output",
    metric="metric_types metrics",
    min_data_in_leaf="min_child_samples min_data min_data_per_leaf min_samples_leaf",
    min_gain_to_split="min_split_gain",
    min_sum_hessian_in_leaf="min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf",
    monotone_constraints="mc monotone_constraint monotonic_cst",
    monotone_constraints_method="mc_method monotone_constraining_method",
    num_class="num_classes",
    num_iterations="max_iter n_estimators n_iter nrounds num_boost_round num_iteration num_round "
    "num_rounds num_tree num_trees",
    num_leaves="max_leaf max_leaf_nodes max_leaves num_leaf",
    num_threads="n_jobs nthread nthreads num_thread",
    objective="app application loss objective_type",
    seed="random_seed random_state",
    verbosity="verbose",
)

# LightGBM's, so a user who gives one has not misspelt anything.
UNSUPPORTED = {
    "alpha", "auc_mu_weights", "bagging_by_query", "cegb_penalty_feature_coupled",
    "cegb_penalty_feature_lazy", "cegb_penalty_split", "cegb_tradeoff", "colsample_bynode",
    "drop_rate", "drop_seed", "extra_seed", "extra_trees", "fair_c", "feature_contri",
    "feature_fraction_bynode", "forcedsplits_filename", "interaction_constraints",
    "is_provide_training_metric", "lambdarank_position_bias_regularization", "linear_lambda",
    "linear_tree", "max_drop", "metric_freq", "monotone_penalty", "multi_error_top_k",
    "neg_bagging_fraction", "num_grad_quant_bins", "num_machines", "poisson_max_delta_step",
    "pos_bagging_fraction", "quant_train_renew_leaf", "reg_sqrt", "skip_drop",
    "stochastic_rounding", "top_k", "tweedie_variance_power", "uniform_drop", "use_quantized_grad",
    "xgboost_dart_mode",
}  # fmt: skip

OBJECTIVES = _by_alias(
    regression="regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error "
    "rmse",
    binary="binary",
    multiclass="multiclass softmax",
    lambdarank="lambdarank",
)

# Each objective's name also stands for its default metric.
METRICS = _by_alias(
    l2="l2 mean_squared_error mse regression regression_l2",
    rmse="rmse l2_root root_mean_squared_error",
    l1="l1 mae mean_absolute_error regression_l1",
    binary_logloss="binary_logloss binary",
    binary_error="binary_error",
    auc="auc",
    multi_logloss="multi_logloss multiclass softmax",
    multi_error="multi_error",
    ndcg="ndcg lambdarank",
    none="none custom na null",
)
