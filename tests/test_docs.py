"""The reference pages name every setting and every route."""

import re
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from loregate.config import Config
from tests.support.caller import ok

DOCS = Path(__file__).parents[1] / "docs"


def settings_in(annotation):
    """The name of each setting, however deep. A table of settings is not one itself."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return {found for name, field in fields.items() for found in settings_in(field.annotation) or [name]}
    return {found for argument in get_args(annotation) for found in settings_in(argument)}


def without_parameter_names(path):
    return re.sub(r"{\w+}", "{}", path)


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(\w+)`", (DOCS / "configuration.md").read_text("utf-8")))
    settings = settings_in(Config)

    assert {"port", "base_url", "targets", "recall_tokens"} <= settings
    assert settings - documented == set()


def test_every_route_is_documented(gateway):
    mentioned = re.findall(r"(?<=[` ])/[\w/{}.-]+", (DOCS / "api.md").read_text("utf-8"))
    paths = ok(gateway.admin.http.get("/openapi.json"))["paths"]

    assert "/memory/v2/entries" in paths
    assert set(map(without_parameter_names, paths)) - set(map(without_parameter_names, mentioned)) == set()
