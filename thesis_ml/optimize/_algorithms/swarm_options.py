"""The options of the swarm methods, and the preset that disables all repairs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from thesis_ml._core.validation import check_choice, check_integer, check_real

UPDATES = ("cores-at-once", "cores-in-turn", "groups-in-turn")
LIFETIMES = ("kept", "fresh", "local")
_GROUPINGS = ("learnt", "random", "single")
_MIN_CYCLES = 8
# A restarted swarm converges in a few steps in up to three variables, and needs many more beyond.
_MAX_SMALL_GROUP_SIZE, _STEPS_FOR_LARGE_GROUPS = 3, 30


@dataclass(frozen=True)
class SwarmOptions:
    """The options that the reference page on optimisation lists."""

    groups: Any
    update: str
    lifetime: str
    n_particles: int
    n_steps: int
    keep_edges: bool = True
    n_samples: int = 50
    r: float | None = None
    group_size: int = 5
    inertia: float = 0.7298
    cognitive: float = 1.49618
    social: float = 1.49618
    has_explicit_sizes: bool = False
    """Whether the user set `n_particles` or `n_steps`."""

    def adapt_sizes(self, budget: int, n_groups: int, mean_group_size: float) -> Self:
        """Adapt `n_particles` and `n_steps` to the groups and `budget`, unless the user set one."""
        if self.has_explicit_sizes or self.groups is None:
            return self
        n_particles, n_steps = self.n_particles, self.n_steps
        if self.lifetime == "local" and (mean_group_size > _MAX_SMALL_GROUP_SIZE or n_groups == 1):
            n_steps = _STEPS_FOR_LARGE_GROUPS
        evals_per_visit = budget / (n_groups * _MIN_CYCLES)
        if (fraction := evals_per_visit / (n_particles * (n_steps + 1))) < 1:
            n_particles = max(round(n_particles * fraction**0.5), 3)
            n_steps = max(int(evals_per_visit / n_particles) - 1, 1)
        return replace(self, n_particles=n_particles, n_steps=n_steps)


_PSO_OPTION_NAMES = {"n_particles", "inertia", "cognitive", "social"}
_CPSO_OPTION_NAMES = _PSO_OPTION_NAMES | {"groups", "update", "lifetime", "n_steps", "group_size"}
_OPTION_NAMES = {
    "pso": _PSO_OPTION_NAMES,
    "cpso": _CPSO_OPTION_NAMES,
    "cpso-sl": _CPSO_OPTION_NAMES | {"keep_edges", "n_samples", "r"},
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "pso": {"groups": None, "lifetime": "kept", "n_steps": 1},
    "cpso": {"groups": "single", "lifetime": "local"},
    "cpso-sl": {"groups": "learnt", "lifetime": "local"},
}
_PUBLISHED_CPSO_SL = {"update": "cores-at-once", "lifetime": "kept", "keep_edges": False}
# The thesis specifies 50 particles, but not the number of steps per visit.
_LOCAL_SIZES, _GLOBAL_SIZES = {"n_particles": 20, "n_steps": 4}, {"n_particles": 50, "n_steps": 5}


def parse_options(method: str, options: Mapping[str, Any] | str | None) -> SwarmOptions | None:
    """Merge the defaults of `method`, the preset and `options`. Return None for "auto"."""
    method = str(method).lower()
    check_choice("method", method, ["auto", *_DEFAULTS])
    if method == "auto":
        if options:
            raise ValueError(
                f"method='auto' accepts no options; got options={options!r:.80}. "
                "Pass method='cpso-sl' to run the cooperative swarms with these options."
            )
        return None
    overrides = {"preset": options} if isinstance(options, str) else dict(options or {})
    preset = overrides.pop("preset", "repaired")
    check_choice("preset", preset, ["repaired", "published"])
    for name in overrides:
        check_choice(f"{method} option", name, sorted(_OPTION_NAMES[method]))

    values: dict[str, Any] = {"update": "groups-in-turn"} | _DEFAULTS[method]
    if preset == "published":
        values |= _PUBLISHED_CPSO_SL if method == "cpso-sl" else {"lifetime": "kept"}
    values |= overrides
    check_choice("update", values["update"], UPDATES)
    check_choice("lifetime", values["lifetime"], LIFETIMES)
    values = (_LOCAL_SIZES if values["lifetime"] == "local" else _GLOBAL_SIZES) | values
    if isinstance(values["groups"], str):
        check_choice("grouping", values["groups"], _GROUPINGS)
    for name in values.keys() & {"n_particles", "n_steps", "n_samples", "group_size"}:
        values[name] = check_integer(name, values[name], maximum=1e6, allow_float=True)
    for name in values.keys() & {"inertia", "cognitive", "social", "r"}:
        if name != "r" or values[name] is not None:
            check_real(name, values[name], 0, 100)
            values[name] = float(values[name])
    if not isinstance(values.get("keep_edges", True), bool):
        raise ValueError(f"keep_edges must be True or False; got {values['keep_edges']!r}.")
    has_explicit_sizes = bool(overrides.keys() & {"n_particles", "n_steps"})
    return SwarmOptions(**values, has_explicit_sizes=has_explicit_sizes)
