"""Queries over lists of any length."""

from random import Random

import sqlalchemy as sa

from loregate.storage import sql

NUMBERS = sa.Table("numbers", sa.MetaData(), sa.Column("n", sa.Integer, primary_key=True))


def test_lists_of_any_length_find_each_row_once_with_few_statements():
    """A connection keeps each statement's text compiled, and a long one takes hundreds of kilobytes."""
    random, statements = Random(1), set()
    with sa.create_engine("sqlite://").connect() as connection:
        NUMBERS.create(connection)
        connection.execute(NUMBERS.insert(), [{"n": n} for n in range(9000)])
        sa.event.listen(connection, "before_cursor_execute", lambda _c, _u, text, *_: statements.add(text))

        for length in (0, 1, 2, 3, 4096, 4097, *random.sample(range(9000), 30)):
            wanted = random.sample(range(9000), length)
            found = sql.among(connection, sa.select(NUMBERS), NUMBERS.c.n, wanted)
            assert sorted(n for (n,) in found) == sorted(wanted)

    assert len(statements) <= 13
