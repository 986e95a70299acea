"""A link budget, and the rate that it allows at each range."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fedorbit.errors import suggest
from fedorbit.settings import Settings

LIGHT_KM_S = 299_792.458
_BOLTZMANN_DBM_K_HZ = 10 * math.log10(1.380649e-23) + 30

# ETSI EN 302 307-1, table 13: the Es/N0 that each mode needs, in dB, and its net bits a symbol.
# Left out are the six that need more than a faster mode does.
DVB_S2_MODES = (
    *((-2.35, 0.490243), (-1.24, 0.656448), (-0.30, 0.789412), (1.00, 0.988858)),
    *((2.23, 1.188304), (3.10, 1.322253), (4.03, 1.487473), (4.68, 1.587196)),
    *((5.18, 1.654663), (5.50, 1.779991), (6.42, 1.788612), (6.62, 1.980636)),
    *((7.91, 2.228124), (8.97, 2.637201), (10.21, 2.966728), (11.03, 3.165623)),
    *((11.61, 3.300184), (12.73, 3.703295), (13.64, 3.951571), (14.28, 4.119540)),
    *((15.69, 4.397854), (16.05, 4.453027)),
)

_BUDGET = "frequency_mhz", "power_dbm", "transmit_gain_dbi", "receive_gain_dbi"
_KA_BAND = {"losses_db": 0.6, "noise_k": 459.6, "symbol_rate_mbaud": 500}
_UHF = {"losses_db": 5, "noise_k": 661.7, "rate_mbps": 0.0096}
# docs/radios.md gives the sources.
NAMED_RADIOS: dict[str, dict[str, float]] = {
    "floripasat-2": dict(zip(_BUDGET, (450, 30, 0, 12), strict=True)) | _UHF,
    "ka-downlink": dict(zip(_BUDGET, (20_000, 40, 32.13, 32.13), strict=True)) | _KA_BAND,
    "ka-uplink": dict(zip(_BUDGET, (30_000, 43.01, 37.72, 35.65), strict=True)) | _KA_BAND,
    "ka-isl": dict(zip(_BUDGET, (26_000, 40, 34.41, 34.41), strict=True)) | _KA_BAND,
}


class Radio(Settings):
    name: str | None = None
    """A [named radio](radios.md#named-radios), which fills in the keys that are not given."""
    frequency_mhz: float = Field(ge=1, le=1e9)
    """The carrier."""
    power_dbm: float = Field(ge=-100, le=100)
    """The transmitter's output; 1 W is 30 dBm."""
    transmit_gain_dbi: float = Field(ge=-100, le=200)
    """The sending antenna's gain."""
    receive_gain_dbi: float = Field(ge=-100, le=200)
    """The receiving antenna's gain."""
    noise_k: float = Field(gt=0, le=1e9)
    """The receiving system's noise temperature."""
    losses_db: float = Field(0, ge=0, le=200)
    """All but free space: cables, pointing, polarisation and clear air."""
    margin_db: float = Field(0, ge=0, le=200)
    """Kept in hand, as for rain."""
    symbol_rate_mbaud: float | None = Field(None, ge=1e-6, le=1e7)
    """With this, the link uses the fastest DVB-S2 mode that the budget allows."""
    rate_mbps: float | None = Field(None, ge=1e-6, le=1e7)
    """In place of `symbol_rate_mbaud`: one rate, while the budget gives `needed_ebn0_db`."""
    needed_ebn0_db: float = Field(9.6, ge=-2, le=100)
    """With `rate_mbps`. The default gives uncoded BPSK or MSK one error in 100,000 bits."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_by_name(cls, given: Any) -> Any:
        keys = {"name": given} if isinstance(given, str) else given
        if not isinstance(keys, dict) or keys.get("name") is None:
            return keys
        if (name := str(keys["name"]).lower()) not in NAMED_RADIOS:
            raise ValueError(f"there is no radio {keys['name']!r}; {suggest(name, NAMED_RADIOS)}")
        has_rate = keys.get("symbol_rate_mbaud") or keys.get("rate_mbps")
        replaced = {"symbol_rate_mbaud": None, "rate_mbps": None} if has_rate else {}
        return NAMED_RADIOS[name] | replaced | keys | {"name": name}

    @model_validator(mode="after")
    def _has_one_rate(self) -> Self:
        if (self.symbol_rate_mbaud is None) == (self.rate_mbps is None):
            raise ValueError("give either symbol_rate_mbaud, for DVB-S2's modes, or rate_mbps")
        return self

    def path_loss_db(self, range_km: float) -> float:
        return 20 * math.log10(4 * math.pi * range_km * self.frequency_mhz * 1e6 / LIGHT_KM_S)

    def energy_to_noise_db(self, range_km: float) -> float:
        """Es/N0 under DVB-S2 and otherwise Eb/N0, less the margin."""
        gains_db = self.transmit_gain_dbi + self.receive_gain_dbi - self.losses_db - self.margin_db
        received_dbm = self.power_dbm + gains_db - self.path_loss_db(range_km)
        per_s = 1e6 * (self.symbol_rate_mbaud or self.rate_mbps or 0)
        return received_dbm - _BOLTZMANN_DBM_K_HZ - 10 * math.log10(self.noise_k * per_s)

    def modes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """How far each mode reaches, in km, and its rate in Mbit/s; the fastest first."""
        modes = DVB_S2_MODES[::-1] if self.symbol_rate_mbaud else [(self.needed_ebn0_db, 1)]
        needed_db, bits = np.array(modes, np.float64).T
        # The budget falls by 20 dB for each tenfold range.
        reaches_km = 10 ** ((self.energy_to_noise_db(1) - needed_db) / 20)
        return reaches_km, bits * (self.symbol_rate_mbaud or self.rate_mbps or 0)

    def rates_mbps(self, ranges_km: NDArray[np.float64]) -> NDArray[np.float64]:
        """0 where no mode reaches."""
        reaches_km, rates_mbps = self.modes()
        return np.append(rates_mbps, 0)[np.searchsorted(reaches_km, ranges_km)]
