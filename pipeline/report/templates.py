"""Fill in a page of the web folder. Its styles and scripts go inside it, so it needs no network."""

from typing import Any

import jinja2


def render(template: str, **content: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "web"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return pages.get_template(template).render(content)
