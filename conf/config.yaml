# The primary config. One of your own (--config-name) can start from entrolab.yaml too.
defaults:
  - entrolab
  - _self_
