# Your own, without a config file: corpus._target_=module.name, and then its settings.
_target_: ???
