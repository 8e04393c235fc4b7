"""Match the parameter values of a format 1 sweep with those of the command that resumes it.

Format 1 stored tuples as lists, dict keys as strings, and other non-JSON literals as their source.
"""

from contextlib import suppress
from typing import Any

from thesis_ml.handbook.notebooks.literals import (
    is_json_native,
    make_comparison_key,
    make_lossy_key,
    parse_literal,
)
from thesis_ml.handbook.sweep.manifest import Manifest


class ValueUpgrader:
    """Maps format 1 values to the values in a requested manifest."""

    def __init__(self, requested: Manifest) -> None:
        candidates = requested["axes"] | {name: [v] for name, v in requested["fixed"].items()}
        # For each parameter, the requested values by key. An exact match has precedence.
        self._values_by_key = {
            name: {make_lossy_key(value): value for value in values}
            | {make_comparison_key(value): value for value in values}
            for name, values in candidates.items()
        }
        self.changed_names: set[str] = set()
        """The parameters for which a stored value was replaced by one of another type."""

    def upgrade_value(self, name: str, stored_value: Any) -> Any:
        """Return the requested value that was stored as `stored_value`, or else `stored_value`."""
        values_by_key = self._values_by_key.get(name, {})
        stored_key = key = make_comparison_key(stored_value)
        if key not in values_by_key and isinstance(stored_value, str):
            with suppress(ValueError):
                parsed_value = parse_literal(stored_value)
                if not is_json_native(parsed_value, allow_nan=False):
                    key = make_comparison_key(parsed_value)
        value = values_by_key.get(key, stored_value)
        if make_comparison_key(value) != stored_key:
            self.changed_names.add(name)
        return value

    def upgrade_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Apply `upgrade_value` to each of `parameters`."""
        return {name: self.upgrade_value(name, value) for name, value in parameters.items()}

    def upgrade_manifest(self, stored: Manifest) -> Manifest:
        """Return `stored` with upgraded axes and fixed values."""
        axes = {
            name: [self.upgrade_value(name, value) for value in values]
            for name, values in stored["axes"].items()
        }
        return stored | {"axes": axes, "fixed": self.upgrade_parameters(stored["fixed"])}
