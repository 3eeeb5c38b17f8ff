"""Why a card's clock is held down, from NVML's mask of clock event reasons."""

REASONS = {
    0x004: "sw_power_cap",
    0x008: "hw_slowdown",
    0x020: "sw_thermal",
    0x040: "hw_thermal",
    0x080: "hw_power_brake",
    0x200: "board_limit",
    0x400: "reliability",
}
# Idle, application clocks, sync boost and display clocks: none slows a busy card by surprise.
HARMLESS = 0x001 | 0x002 | 0x010 | 0x100


def throttle_names(mask: int) -> list[str]:
    """A reason that a later driver adds is shown by its bit."""
    bits = (1 << place for place in range(mask.bit_length()))
    return [REASONS.get(bit, f"reason_{bit:#x}") for bit in bits if mask & bit & ~HARMLESS]
