site_name: inferry
site_description: Takes a trained model to the device it must run on
site_dir: build/site
use_directory_urls: false
strict: true
hooks: [scripts/docs/hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The site asks no other host for anything.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
extra_css: [style.css]

plugins:
  - search:
      separator: '[\s\-,:;!=\[\]()"/`]+|\.(?!\d)|_'

markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: index.md
  - Guides:
      - Get started:
          - install.md
          - guides/first-detection.md
          - guides/count-and-record.md
          - guides/coming-from.md
      - Deploy:
          - guides/jetson.md
          - guides/rockchip.md
          - guides/qualcomm.md
          - guides/wrong-results.md
          - guides/faster.md
      - Build on it:
          - guides/serve.md
          - guides/cpp.md
          - guides/python.md
          - guides/plugin.md
          - guides/custom-op.md
  - Reference:
      - Flags and files:
          - reference/commands.md
          - reference/options.md
          - reference/cli.md
          - reference/run-files.md
      - Models:
          - reference/models.md
          - reference/recipes.md
          - reference/cascades.md
      - In and out:
          - reference/sources.md
          - reference/media.md
          - reference/results.md
          - reference/outputs.md
          - reference/serving.md
      - Streams:
          - reference/tracking.md
          - reference/filters.md
          - reference/pipeline.md
          - reference/limits.md
      - Devices:
          - reference/runtimes.md
          - reference/tensorrt.md
          - reference/rknn.md
          - reference/qualcomm.md
      - Tools:
          - reference/convert.md
          - reference/verify.md
          - reference/eval.md
          - reference/engines.md
      - Code:
          - reference/cpp.md
          - reference/python.md
          - reference/ray.md
          - reference/plugins.md
          - reference/operators.md
          - reference/plugin-api.md
  - The project:
      - performance.md
      - tested.md
      - changelog.md
      - compatibility.md
      - building.md
      - contributing.md
      - architecture.md
