"""The specs of the generators that Tailsmith ships. Importing this module loads no torch."""

from tailsmith.generators.cts.config import CtsConfig
from tailsmith.generators.padts.config import PadtsConfig
from tailsmith.generators.registry import Capability, GeneratorSpec

CASCADE = GeneratorSpec(
    name="cascade",
    import_path="tailsmith.generators.cascade.generator:CascadeGenerator",
    version=12,
    capabilities=frozenset({Capability.CONTINUE}),
    is_calibrated=True,
)
CTS = GeneratorSpec(
    name="cts",
    import_path="tailsmith.generators.cts.generator:CtsGenerator",
    version=2,
    options_class=CtsConfig,
    capabilities=frozenset({Capability.EDIT, Capability.EXPLAIN}),
)
PADTS = GeneratorSpec(
    name="padts",
    import_path="tailsmith.generators.padts.generator:PadtsGenerator",
    version=2,
    options_class=PadtsConfig,
    capabilities=frozenset({Capability.EDIT}),
    sampling_options=frozenset({"sampler", "solver_steps", "guidance"}),
)
