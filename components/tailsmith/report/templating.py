"""Renders the package's Jinja templates. Every value is escaped unless a template marks it as safe."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from tailsmith.report.formatting import format_count, format_number


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tailsmith.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_number=format_number,
        format_count=format_count,
        format_integer="{:,}".format,
        format_percent="{:.0%}".format,
    )
    return environment


def render_template(template_name: str, **variables: object) -> bytes:
    """Return the template `template_name` rendered with `variables`, as UTF-8."""
    return _get_environment().get_template(template_name).render(variables).encode()
