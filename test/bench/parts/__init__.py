"""One module a part, each with `run() -> Iterator[Result]`. Its name is the one that B= takes."""
