test:
	uv run pytest -m "not sandbox"

test-sandbox:
	uv run pytest -m sandbox

lint:
	uv run ruff check .

db-upgrade:
	uv run python -m spoke.db
