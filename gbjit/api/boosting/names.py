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
    eval_at="map_at map_eval_at ndcg_at ndcg_eval_at",
    feature_fraction="colsample_bytree sub_feature",
    histogram_pool_size="hist_pool_size",
    is_enable_sparse="enable_sparse is_sparse sparse",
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
    task="task_type",
    tree_learner="tree tree_learner_type tree_type",
    verbosity="verbose",
)

# The rest of LightGBM's names, so a user who gives one has not misspelt anything.
_UNSUPPORTED = """
    alpha auc_mu_weights bagging_by_query blacklist cegb_penalty_feature_coupled
    cegb_penalty_feature_lazy cegb_penalty_split cegb_tradeoff colsample_bynode config config_file
    contrib convert_model convert_model_file convert_model_language data data_filename drop_rate
    drop_seed extra_seed extra_tree extra_trees fair_c fc feature_contri feature_contrib
    feature_fraction_bynode feature_penalty forced_splits forced_splits_file forced_splits_filename
    forcedsplits_filename fp fs gpu_device_id gpu_device_id_list gpu_platform_id gpu_use_dp group
    group_column group_id has_header header ignore_column ignore_feature input_model
    interaction_constraints is_pre_partition is_predict_contrib is_predict_leaf_index
    is_predict_raw_score is_provide_training_metric is_save_binary is_save_binary_file
    is_training_metric label label_column lambdarank_position_bias_regularization leaf_index
    linear_lambda linear_tree linear_trees local_listen_port local_port machine_list
    machine_list_file machine_list_filename machines max_drop mc_penalty metric_freq mlist model_in
    model_input model_out model_output monotone_penalty monotone_splits_penalty ms_penalty
    multi_error_top_k name_pred neg_bagging neg_bagging_fraction neg_sub_row neg_subsample nodes
    num_gpu num_iteration_predict num_machine num_machines objective_seed output_freq output_model
    output_result parser_config_file poisson_max_delta_step port pos_bagging pos_bagging_fraction
    pos_sub_row pos_subsample pre_partition precise_float_parser pred_early_stop
    pred_early_stop_freq pred_early_stop_margin pred_name predict_contrib
    predict_disable_shape_check predict_leaf_index predict_name predict_raw_score predict_rawscore
    predict_result prediction_name prediction_result query query_column query_id rate_drop raw_score
    refit_decay_rate reg_sqrt save_binary save_period saved_feature_importance_type skip_drop
    snapshot_freq start_iteration_predict sub_feature_bynode test test_data test_data_file time_out
    top_k topk train train_data train_data_file train_metric training_metric tweedie_variance_power
    two_round two_round_loading uniform_drop use_two_round_loading valid valid_data valid_data_file
    valid_filenames weight weight_column workers xgboost_dart_mode
"""
UNSUPPORTED = frozenset(_UNSUPPORTED.split())

_OTHER_LOSSES = """
    cross_entropy cross_entropy_lambda fair gamma huber mape mean_absolute_percentage_error
    multiclass_ova multiclassova ova ovr poisson quantile rank_xendcg tweedie xe_ndcg xe_ndcg_mart
    xendcg xendcg_mart xentlambda xentropy
"""
_OTHER_METRICS = """
    auc_mu average_precision gamma_deviance kldiv kullback_leibler map mean_average_precision r2
"""
UNSUPPORTED_CHOICES = {
    "objective": {*_OTHER_LOSSES.split(), "l1", "mae", "mean_absolute_error", "regression_l1"},
    "metric": {*_OTHER_LOSSES.split(), *_OTHER_METRICS.split()},
    "boosting": {"dart", "random_forest", "rf"},
}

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
