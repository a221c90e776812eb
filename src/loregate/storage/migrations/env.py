"""Alembic's entry point. `schema.upgrade` hands it a connection whose transaction is already open."""

from alembic import context

from loregate.storage.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()
