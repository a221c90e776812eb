"""Everything that holds an owner's conversations, as opposed to their memories."""

from sqlalchemy import Connection

from loregate.storage import conversations, ledger, responses, summaries


def delete_all(connection: Connection, owner: str, subject: str | None) -> None:
    for table in (ledger, responses, conversations, summaries):
        table.delete_all(connection, owner, subject)
