"""Registers the generator `var`. Tailsmith imports this module to read its spec, so it must load quickly."""

from pydantic import Field

from tailsmith.generators.plugin import GeneratorOptions, GeneratorSpec


class VarOptions(GeneratorOptions):
    """The generator's `--option KEY=VALUE` keys."""

    ridge_penalty: float = Field(default=1.0, gt=0)
    noise_scale: float = Field(default=1.0, ge=0)  # multiplies the residuals; 0 gives the conditional mean


SPEC = GeneratorSpec(
    name="var",
    import_path="tailsmith_var.generator:VarGenerator",
    version=1,
    options_class=VarOptions,
    sampling_options=frozenset({"noise_scale"}),
)
