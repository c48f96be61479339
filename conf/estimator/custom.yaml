# Your own, without a config file: estimator._target_=module.name, and then its settings.
_target_: ???
