# The order of the stages, and nothing else: each stage decides whether its outputs are current.
#   make submission DATA=dir RUN=dir CONFIG=rank12 SET="seed=1 folds=5"

PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
VENV ?= .venv
EXTRAS ?=
SCRIPTS = $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN = $(VENV)/$(SCRIPTS)
TAL = $(BIN)/tal
UV ?= $(BIN)/uv

# Users' values reach commands as single words, whatever characters they hold.
quote = '$(subst ','\'',$(1))'
given = $(and $(filter command% file,$(origin $(1))),$(value $(1)))
home = $(if $(filter ~/%,$(firstword $(1))),$(subst ^~,$(HOME),^$(1)),$(1))
option = $(if $(call given,$(2)),$(1) $(call quote,$(call home,$(value $(2)))))
# Other tools set DEVICE too, so the environment's counts only if it is one of our names.
device = $(or $(call given,DEVICE),$(filter cpu gpu gpu:%,$(DEVICE)))
ON_DEVICE = --device $(call quote,$(or $(device),auto))
PAIRS = $(if $(device),device=$(device)) $(value SET)
SETTINGS = $(call option,--config,CONFIG) $(foreach pair,$(PAIRS),--set $(call quote,$(pair)))
OPTIONS = $(call option,--data,DATA) $(call option,--run,RUN) $(SETTINGS)
PREDICTING = $(call option,,INPUT) $(call option,--run,RUN) $(call option,--out,OUT) $(ON_DEVICE)
SETUP = $(PYTHON) -m scripts.setup_env $(ON_DEVICE)
export TAL_STARTED := $(shell date +%s)
unexport DATA RUN RUNS CONFIG SET INPUT OUT
MAKEOVERRIDES =

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: $(shell sed -n 's/^\([a-z][a-z0-9 -]*\):.*/\1/p' Makefile)

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-20s %s\n", $$1, $$2}' Makefile
	@echo 'Variables: DATA=dir RUN=dir CONFIG=recipe SET="key=value ..." EXTRAS=video,onnx DEVICE=gpu'

setup: ## build .venv, with locked libraries and a Paddle that works here
	@$(SETUP) $(VENV) --extras $(call quote,$(EXTRAS))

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
check: setup ## show what is understood of DATA, and list its problems
	@$(TAL) check $(call quote,$(call home,$(or $(call given,DATA),data/raw))) $(call option,--run,RUN) $(SETTINGS)
report: setup ## write RUN/report.html
	@$(TAL) report $(call option,--run,RUN) $(call option,--config,CONFIG)
compare: setup ## the scores and settings of RUNS="dir dir ...", side by side
	@$(TAL) compare $(foreach run,$(value RUNS),$(call quote,$(call home,$(run))))
review: override EXTRAS := $(EXTRAS),video
review: setup ## check and correct RUN's detections in INPUT on a local page, saving them in OUT
	@$(TAL) review $(PREDICTING)
clean: setup ## delete RUN's shelved models and unused packed videos
	@$(TAL) clean $(call option,--run,RUN)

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

WORKERS ?= 2
PYTEST = -m pytest -q -ra -n $(WORKERS) $(ON_DEVICE)
LOCK = $(UV) pip compile pyproject.toml --quiet --universal --python-version 3.10 --no-annotate \
	--custom-compile-command 'make lock' --extra dev --extra visualdl $(if $(UPGRADE),--upgrade)

dev:
	@$(SETUP) $(VENV) --extras dev
test: dev ## lint, types, layers and tests
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports
	$(BIN)/python $(PYTEST)
test-paddle2: ## the tests under paddlepaddle-gpu 2.6.2, and its GPU kernels
	@$(SETUP) $(VENV)-paddle2 --extras test,video --paddle2
	$(VENV)-paddle2/$(SCRIPTS)/python $(PYTEST)
test-bounds: test-newest test-lowest ## the tests at the newest and at the lowest versions allowed
test-newest: RESOLUTION = highest
test-lowest: RESOLUTION = lowest-direct
test-newest test-lowest: uv
	$(UV) venv --quiet --clear --python $(BIN)/python $(VENV)-$@
	$(UV) pip install --quiet --python $(VENV)-$@ --resolution $(RESOLUTION) \
		--only-binary :all: --no-binary timecode --no-binary paddle-tal \
		-r pyproject.toml $(addprefix --extra ,cpu video onnx visualdl test) --editable .
	$(VENV)-$@/$(SCRIPTS)/python $(PYTEST)
lock: uv ## lock what pyproject.toml asks for; UPGRADE=1 moves to the newest versions
	$(LOCK) --extra cpu --group cpu-lock --output-file locks/numpy2.txt
	$(LOCK) --extra gpu --output-file locks/numpy1.txt
uv: $(if $(wildcard $(UV)),,dev)
bench: dev ## time this pipeline against PaddleVideo
	$(BIN)/python -m scripts.bench $(ON_DEVICE)
ablation: SETS = $(call quote,$(call home,$(or $(call given,DATA),data)))
ablation: dev ## measure what each part of the default recipe adds; DATA holds gtea, salads and hapt
	$(BIN)/python -m scripts.ablation $(SETS)/gtea $(SETS)/salads --hapt $(SETS)/hapt
