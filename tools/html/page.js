// Draws each canvas from the description that Page::chart or Page::bars put in its attribute.
"use strict";

const palette = [
  "#2f7ed8", "#e07b1a", "#7f8a9c", "#2a9d6f", "#b5509c",
  "#d1453b", "#1aa7b8", "#8c6d31", "#6f5bd0", "#a3a318",
];
// Shapes too, so that series of dots can be told apart without their colours.
const shapes = ["circle", "triangle", "rect", "rectRot", "crossRot", "cross", "star"];
const theme = getComputedStyle(document.documentElement);
Chart.defaults.color = theme.getPropertyValue("--muted").trim();
Chart.defaults.borderColor = theme.getPropertyValue("--rule").trim();

function scale({ title, logarithmic, max }) {
  return {
    type: logarithmic ? "logarithmic" : "linear",
    title: { display: true, text: title },
    max: max ?? undefined,
  };
}

function dataset({ name, mark, points }, index) {
  const colour = palette[index % palette.length];
  const dotRadius = points.length > 300 ? 2 : 3.5;
  const isMissing = (i) => (points[i]?.[1] ?? null) === null;
  const lineDotRadius = (_, i) => (isMissing(i - 1) && isMissing(i + 1) ? dotRadius : 0);
  return {
    label: name,
    data: points.map(([x, y]) => ({ x, y })),
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: 1.5,
    borderDash: mark === "dashes" ? [6, 4] : [],
    showLine: mark !== "dots",
    pointRadius: mark === "dots" ? dotRadius : points.map(lineDotRadius),
    pointStyle: mark === "dots" ? shapes[index % shapes.length] : "circle",
    order: mark === "dots" ? 0 : 1,
    clip: false,
  };
}

for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
  const { x, y, series } = JSON.parse(canvas.dataset.chart);
  new Chart(canvas, {
    type: "scatter",
    data: { datasets: series.map(dataset) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      plugins: {
        legend: {
          display: series.length > 1 || series[0].mark === "dots",
          align: "end",
          labels: { boxWidth: 8, boxHeight: 8, usePointStyle: true },
        },
      },
      scales: { x: scale(x), y: { ...scale(y), beginAtZero: !y.logarithmic } },
    },
  });
}

for (const canvas of document.querySelectorAll("canvas[data-bars]")) {
  const { axis, bars } = JSON.parse(canvas.dataset.bars);
  const whiskers = {
    label: "interval",
    data: bars.map(({ value, margin }) => [value - margin, value + margin]),
    backgroundColor: theme.getPropertyValue("--text").trim(),
    barThickness: 2,
  };
  const values = { label: axis, data: bars.map(({ value }) => value), backgroundColor: palette[0] };
  new Chart(canvas, {
    type: "bar",
    data: { labels: bars.map(({ label }) => label), datasets: [whiskers, values] },
    options: {
      animation: false,
      maintainAspectRatio: false,
      datasets: { bar: { grouped: false, maxBarThickness: 80 } },
      plugins: { legend: { display: false } },
      scales: { y: scale({ title: axis }) },
    },
  });
}
