# conda env create -f environment.yml && conda activate flexlib
# Then: python book/build.py, or pytest.
name: flexlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.15
  - pip
  - jupyterlab>=4.2
  - numpy>=2.2
  - pandas>=2.2.2
  - papermill>=2.6
  - scikit-learn>=1.6
  - scipy>=1.15
  - seaborn>=0.13.2
  - pip:
      # With it come MDAnalysis, nglview and jupyter-book, in the versions that pyproject.toml names.
      - --editable .[dev]
