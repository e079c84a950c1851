# Run these inside an environment made with: pip install -c constraints.txt -e '.[dev]'
.PHONY: check test generated bench bench-git bench-page bench-watch

check:
	ruff check .
	ruff format --check .
	mypy
	lint-imports

test:
	pytest

generated:
	python -m scripts.generate

bench:
	python -m benchmarks.against_kubectl

bench-git:
	python -m benchmarks.large_repository

bench-page:
	python -m benchmarks.large_page

bench-watch:
	python -m benchmarks.watching
