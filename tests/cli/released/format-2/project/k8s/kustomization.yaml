resources:
- https://github.com/acme/apps//base?ref=v1.0.0&submodules=false
