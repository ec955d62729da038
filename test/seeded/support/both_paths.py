"""Asking the same with the fleet copy and its shortcuts, and without."""
from support.session import Session, Tally, literal

# The rows or the error of a statement, which is then undone.
ANSWER = '''
CREATE FUNCTION answer(statement text, shortcuts text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    rows jsonb;
    detail text;
    hint text;
    predicate text;
    resource text;
BEGIN
    PERFORM set_config('schedpg.fleet_copy', shortcuts, true);
    EXECUTE format('SELECT jsonb_agg(found) FROM (%s) found', statement) INTO rows;
    RAISE 'undo';
EXCEPTION
    WHEN raise_exception THEN
        RETURN jsonb_build_array(CASE WHEN rows IS NULL THEN 'none' ELSE 'some' END, rows);
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT,
            predicate = CONSTRAINT_NAME, resource = COLUMN_NAME;
        RETURN jsonb_build_array(SQLSTATE, SQLERRM, detail, hint, predicate, resource);
END $$
'''


def spelled(arguments: dict[str, object]) -> str:
    return ', '.join(f'{name} => {literal(argument)}' for name, argument in arguments.items())


def compare(session: Session, tally: Tally, statements: list[str], number: int) -> None:
    """Counts each answer as 'some', 'none' or its SQLSTATE."""
    fast, plain = [[session.run(f"SELECT answer({literal(statement)}, '{shortcuts}')")[0]
                    for statement in statements] for shortcuts in ('on', 'off')]
    for statement, got, expected in zip(statements, fast, plain):
        tally.seen[expected.split('"')[1]] += 1
        if got != expected:
            tally.fail(f'round {number}: {got[:500]}, and without shortcuts {expected[:500]}', statement)
