format: jb-book
root: book/index
parts:
  - caption: The paper, recomputed
    chapters:
      - file: notebooks/01_dataset_curation
      - file: notebooks/02_fluctuation_definitions
      - file: notebooks/03_feature_correlations
      - file: notebooks/04_svr_feature_search
      - file: notebooks/05_gnm_comparison
      - file: notebooks/06_bfactor_rescaling
      - file: notebooks/07_nmr_comparison
  - caption: Further
    chapters:
      - file: notebooks/08_beyond_the_paper
      - file: notebooks/09_verdicts
      - file: notebooks/10_the_molecule
      - file: notebooks/your_protein
  - caption: For teaching
    chapters:
      - file: book/teachers
      - file: book/glossary
      - file: book/bibliography
  - caption: Manual
    chapters:
      - file: book/manual/installing
      - file: book/manual/predicting
      - file: book/manual/molecules
      - file: book/manual/inputs
      - file: book/manual/features
      - file: book/manual/trajectories
      - file: book/manual/reports
      - file: book/manual/corpora
      - file: book/manual/training
      - file: book/manual/study
      - file: book/manual/model_card
      - file: book/manual/speed
      - file: book/manual/api
