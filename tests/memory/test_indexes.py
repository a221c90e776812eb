"""The cache of space indexes."""

from contextlib import closing

from loregate.config import Config
from loregate.memory import records
from loregate.memory.indexes import Indexes
from loregate.storage import memories, schema, spaces
from loregate.storage.database import Database
from loregate.storage.memories import Memory
from loregate.storage.view import View


def test_an_erased_spaces_index_is_released_and_the_others_stay(tmp_path):
    indexes, sizes = Indexes(10**6, ""), []
    with closing(Database.open(Config(data_dir=tmp_path))) as database:
        schema.upgrade(database)
        with database.writing() as connection:
            for owner in ("user:kept", "user:erased"):
                memory = Memory(f"mem_{owner}", owner, "", None, None, "Lark uses port 8764", "api", 0, 0)
                stored = memories.insert(connection, [(memory, records.indexed(memory, None, ""))])
                with indexes.open(connection, spaces.visible(connection, View(owner, ""))):
                    sizes.append(indexes.nbytes)
            memories.delete(connection, stored)
            spaces.drop(connection, "user:erased", None)

            indexes.release_erased(connection)

    assert sizes[1] > indexes.nbytes == sizes[0] > 0
