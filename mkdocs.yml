site_name: mmcil
theme: readthedocs
hooks: [tools/manual.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            members: false
            docstring_options: {warn_unknown_params: false}
validation:
  links: {anchors: warn}
not_in_nav: |
  /configs/
  /projects/
nav:
  - README.md
  - docs/install.md
  - Your own model:
      - docs/own_model.md
      - docs/tutorial_segmentor.md
      - docs/tutorial_detector.md
      - docs/folders.md
      - docs/which_method.md
  - Research:
      - docs/data.md
      - docs/configs.md
      - docs/protocols.md
      - docs/detection.md
      - docs/weak_labels.md
      - docs/sweeps.md
      - docs/report.md
      - docs/clusters.md
      - docs/performance.md
  - Development:
      - docs/new_method.md
      - docs/new_family.md
      - docs/architecture.md
      - docs/api.md
      - CONTRIBUTING.md
      - CHANGELOG.md
