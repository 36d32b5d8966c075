# The order of the stages, and nothing else: each stage decides whether its outputs are current.
#   make submission DATA=dir RUN=dir CONFIG=rank12 SET="seed=1 folds=5"

PYTHON ?= python3
VENV ?= .venv
EXTRAS ?=
DEVICE ?= auto

# Users' values reach commands as single words, whatever characters they hold.
quote = '$(subst ','\'',$(1))'
given = $(and $(filter command% file,$(origin $(1))),$(value $(1)))
home = $(if $(filter ~/%,$(firstword $(1))),$(subst ^~,$(HOME),^$(1)),$(1))
option = $(if $(call given,$(2)),$(1) $(call quote,$(call home,$(value $(2)))))
SETTINGS = $(call option,--config,CONFIG) $(foreach pair,$(value SET),--set $(call quote,$(pair)))
OPTIONS = $(call option,--data,DATA) $(call option,--run,RUN) $(SETTINGS)
PREDICTING = $(call option,,INPUT) $(call option,--run,RUN) $(call option,--out,OUT)
TAL = $(VENV)/bin/tal
unexport DATA RUN CONFIG SET
MAKEOVERRIDES =

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: $(shell sed -n 's/^\([a-z0-9-]*\):.*/\1/p' Makefile)

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-20s %s\n", $$1, $$2}' Makefile
	@echo 'Variables: DATA=dir RUN=dir CONFIG=recipe SET="key=value ..." EXTRAS=video,onnx DEVICE=gpu'

setup: ## build .venv, with the Paddle that suits this machine
	@$(PYTHON) scripts/setup_env.py $(VENV) $(call quote,$(EXTRAS))

split: setup ## 1: split the labels into training and validation
	@$(TAL) split $(OPTIONS)
instances: split ## 2: size the grid and list the training windows
	@$(TAL) instances $(OPTIONS)
features: instances ## 3: pack the features
	@$(TAL) features $(OPTIONS)
train: features ## 4: train BMN
	@$(TAL) train $(OPTIONS)
export: train ## 5: export the model and choose its decoder
	@$(TAL) export $(OPTIONS)
infer: export ## 6: predict the test videos
	@$(TAL) infer $(OPTIONS)
submission: infer ## 7: check and write submission.zip
	@$(TAL) submission $(OPTIONS)

demo: setup ## all seven stages on generated matches
	@$(TAL) demo $(OPTIONS)
check: setup ## list the problems and statistics of DATA
	@$(TAL) check $(call quote,$(call home,$(or $(call given,DATA),data/raw))) $(SETTINGS)
report: setup ## write RUN/report.html
	@$(TAL) report $(call option,--run,RUN) $(call option,--config,CONFIG)

weak-train: setup ## train, export and score the weakly-supervised model
	@$(TAL) weak train $(OPTIONS)
weak-predict: setup ## its detections for INPUT, in OUT
	@$(TAL) weak predict $(PREDICTING)

two-stream-%: override EXTRAS := $(EXTRAS),video
two-stream-flow: setup ## 1: compute and cache the optical flow of DATA's clips
	@$(TAL) two-stream flow $(OPTIONS)
two-stream-spatial: two-stream-flow ## 2: train the stream on frames
	@$(TAL) two-stream spatial $(OPTIONS)
two-stream-temporal: two-stream-spatial ## 3: train the stream on flow
	@$(TAL) two-stream temporal $(OPTIONS)
two-stream-fusion: two-stream-temporal ## 4: train the fusion, then export and test
	@$(TAL) two-stream fusion $(OPTIONS)
two-stream-train: setup ## all four in one process
	@$(TAL) two-stream train $(OPTIONS)
two-stream-predict: setup ## the classes of INPUT, in OUT
	@$(TAL) two-stream predict $(PREDICTING)

dev:
	@$(PYTHON) scripts/setup_env.py $(VENV) dev
test: dev ## lint, types and tests
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/pytest -q -n 2 --device $(call quote,$(DEVICE))
test-paddle2: ## the tests under paddlepaddle-gpu 2.6.2, and its GPU kernels
	@$(PYTHON) scripts/setup_env.py $(VENV)-paddle2 test,video --paddle2
	$(VENV)-paddle2/bin/pytest -q -n 2 --device $(call quote,$(DEVICE))
bench: dev ## time this pipeline against PaddleVideo
	$(VENV)/bin/python -m scripts.bench --device $(call quote,$(DEVICE))
ablation: dev ## measure what each part of the default recipe adds
	$(VENV)/bin/python -m scripts.ablation
