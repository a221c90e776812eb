"""Tables, migrations, transactions and the job queue. All SQL is here, and one set of it serves every database."""

from sqlalchemy import Connection

__all__ = ["Connection"]
