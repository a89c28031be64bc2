.PHONY: lint-man
lint-all: lint-man
lint-man:
	mandoc -T lint -W warning man/*
