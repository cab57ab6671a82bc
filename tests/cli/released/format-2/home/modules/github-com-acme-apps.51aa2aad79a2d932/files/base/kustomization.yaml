configMapGenerator:
- name: apps
