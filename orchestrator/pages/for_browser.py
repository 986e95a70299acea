"""A chart as the JSON that plotly.js draws."""

import html
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .chart import Area, Axis, Chart, Heat, Label, Line, Mark, Points

Json = dict[str, Any]

_SYMBOLS = {"up": "triangle-up", "down": "triangle-down", "plus": "cross", "cross": "x"}
_SYMBOLS["crossed"] = "circle-x-open"
# These look small beside a circle of their size.
_SYMBOL_SCALES = {"up": 1.3, "down": 1.3, "star": 1.3, "plus": 1.15}
_INK, _RULE, _GRID, _SEA = "#1F2933", "#9AA5B1", "#E9EDF1", "#F5F9FC"


def as_plotly(chart: Chart) -> Json:
    traces = [_heat(chart.heat, chart)] if chart.heat else []
    traces += map(_trace, chart.marks)
    layout = {
        "xaxis": _axis(chart.x, chart),
        "yaxis": _axis(chart.y, chart) | ({"scaleanchor": "x"} if chart.is_map else {}),
        "annotations": [_label(label) for label in chart.labels],
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        "margin": {"l": 56, "r": 14, "t": 26 if chart.has_legend and chart.marks else 10, "b": 42},
        "showlegend": chart.has_legend,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "traceorder": "normal",
            "bgcolor": "#ffffff00",
        },
        "hovermode": "closest",
        "plot_bgcolor": _SEA if chart.is_map else "white",
        # Keeps the reader's zoom when new data come.
        "uirevision": chart.key,
    }
    return {"key": chart.key, "note": chart.note, "data": traces, "layout": layout}


def plain(text: str) -> str:
    """plotly.js reads tags such as <a href> in any label."""
    return html.escape(text, quote=False)


def numbers(values: ArrayLike, decimals: int = 4) -> Any:
    """Nested lists, with null for NaN, which JSON lacks."""
    rounded = np.asarray(values, np.float64).round(decimals)
    return np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]


def _axis(axis: Axis, chart: Chart) -> Json:
    drawn: Json = {
        "title": {"text": plain(axis.title), "standoff": 6, "font": {"size": 12}},
        "type": "log" if axis.log else "linear",
        "automargin": True,
        "zeroline": False,
        "showgrid": not (axis.names or chart.heat),
        "gridcolor": _GRID,
        "showline": True,
        "mirror": chart.is_map,
        "linecolor": _RULE,
        "ticks": "outside",
        "ticklen": 3,
        "ticklabelstandoff": 3,
        "tickcolor": _RULE,
        "constrain": "domain",
        "exponentformat": "none",
        "separatethousands": True,
    }
    if axis.range:
        drawn["range"] = numbers(np.log10(axis.range)) if axis.log else axis.range
    if axis.log:
        drawn["dtick"] = 1
    if axis.step:
        drawn["dtick"] = axis.step
    if axis.names:
        ticks = axis.named_ticks()
        drawn |= {"tickvals": list(ticks), "ticktext": [*map(plain, ticks.values())]}
        # Names between the ticks, for hints.
        drawn["hoverformat"] = ".1f"
        drawn["labelalias"] = {f"{at}.0": plain(name) for at, name in enumerate(axis.names)}
    return drawn


def _trace(mark: Mark) -> Json:
    trace: Json = {
        "type": "scatter",
        "x": numbers(mark.x),
        "y": numbers(mark.y),
        "name": plain(mark.name),
        "showlegend": bool(mark.name),
        "meta": mark.key,
        "mode": "lines",
        "hoverinfo": "x+y+name" if mark.name else "skip",
        "hoverlabel": {"namelength": -1},
    }
    match mark:
        case Line():
            dash = "dash" if mark.dashed else "solid"
            trace["line"] = {"color": mark.colour, "width": mark.width, "dash": dash}
            if mark.symbol:
                trace |= {"mode": "lines+markers", "cliponaxis": False}
                trace["marker"] = _marker(mark.symbol, mark.colour, 7)
                trace["marker"]["maxdisplayed"] = 14 if np.size(mark.x) > 14 else 0
        case Area():
            trace |= {"fill": "toself", "hoverinfo": "skip"}
            trace["fillcolor"] = f"{mark.colour}{round(255 * mark.opacity):02x}"
            trace["line"] = {
                "color": mark.outline or mark.colour,
                "width": 0.6 * bool(mark.outline),
            }
        case Points():
            trace |= {"mode": "markers", "marker": _marker(mark.symbol, mark.colour, mark.size)}
            trace["cliponaxis"] = bool(mark.key)
            if mark.hints:
                trace |= {"hovertext": [*map(plain, mark.hints)], "hoverinfo": "text"}
    return trace


def _marker(symbol: str, colour: str, size: float) -> Json:
    shape = _SYMBOLS.get(symbol, symbol)
    size *= _SYMBOL_SCALES.get(symbol, 1)
    edge = {"color": "white", "width": 1.6 if shape.endswith("open") else 0.5}
    return {"symbol": shape, "color": colour, "size": size, "opacity": 1, "line": edge}


def _heat(heat: Heat, chart: Chart) -> Json:
    gap_px = int(heat.is_numbered)
    return {
        "type": "heatmap",
        "x": numbers(heat.x_edges),
        "y": (np.arange(len(heat.values) + 1) - 0.5).tolist(),
        "z": numbers(heat.values, 1),
        "zmin": 0,
        "zmax": heat.most,
        "colorscale": [[at / (len(heat.shades) - 1), each] for at, each in enumerate(heat.shades)],
        "colorbar": {
            "title": {"text": heat.title, "side": "right", "font": {"size": 12}},
            "thickness": 10,
            "outlinewidth": 0,
            "ypad": 0,
        },
        "xgap": gap_px,
        "ygap": gap_px,
        "texttemplate": "%{z:.0f}" if heat.is_numbered and chart.x.names else "",
        "textfont": {"size": 11},
        "hoverongaps": False,
        "hovertemplate": f"%{{x}}, %{{y}}<br>{heat.title}: %{{z}}<extra></extra>",
    }


def _label(label: Label) -> Json:
    return {
        "x": label.x,
        "y": label.y,
        "text": plain(label.text),
        "xanchor": label.anchor,
        "showarrow": False,
        "font": {"size": 11},
        "bgcolor": "#ffffff90",
        "borderpad": 0,
    }
