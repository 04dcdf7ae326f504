//! Native Excel charts of a table's columns against its first.

use std::ops::Range;

use rust_xlsxwriter::{
    Chart, ChartFont, ChartFormat, ChartLegendPosition, ChartLine, ChartMarker, ChartMarkerType,
    ChartSolidFill,
};

use super::Every;
use super::sheet::{HEADER_ROW, Kind, Table};

const WIDTH: u32 = 820;
pub(super) const HEIGHT: u32 = 380;

/// Colours that people with the common kinds of colour blindness can tell apart.
const COLOURS: [u32; 7] =
    [0x00_72b2, 0xe6_9f00, 0x00_9e73, 0xcc_79a7, 0x56_b4e9, 0xd5_5e00, 0x55_5555];
const GRID: u32 = 0xe0_e0e0;

/// Past this many rows, bars are too thin to read, and markers too close.
const MAX_BARS: usize = 48;
const MAX_LABELS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// Bars if they fit, else lines.
    Bars,
    Lines,
}

pub(super) struct Plot<'a> {
    pub(super) title: &'a str,
    pub(super) unit: &'a str,
    pub(super) shape: Shape,
    pub(super) columns: Range<usize>,
}

impl Plot<'_> {
    /// `peak` is the largest value in the plotted columns.
    pub(super) fn chart(&self, table: &Table<'_>, peak: f64) -> Chart {
        let roomy = table.rows <= MAX_BARS;
        let bars = roomy && self.shape == Shape::Bars;
        let mut chart = if bars { Chart::new_column() } else { Chart::new_line() };
        let cells =
            |column| (table.name, HEADER_ROW + 1, column, HEADER_ROW + table.rows as u32, column);

        for (column, colour) in self.columns.clone().zip(COLOURS.into_iter().cycle()) {
            let column = column as u16;
            // The name refers to its cell, so that a name which starts with `=` stays text.
            let series = chart.add_series().set_name((table.name, HEADER_ROW, column));
            series.set_categories(cells(0)).set_values(cells(column));
            let mut fill = ChartFormat::new();
            fill.set_solid_fill(ChartSolidFill::new().set_color(colour)).set_no_border();
            if bars {
                series.set_format(&mut fill).set_gap(60);
                continue;
            }
            series.set_format(ChartLine::new().set_color(colour).set_width(1.75));
            if roomy {
                series.set_marker(
                    ChartMarker::new()
                        .set_type(ChartMarkerType::Circle)
                        .set_size(5)
                        .set_format(&mut fill),
                );
            }
        }

        let mut plain = ChartFont::new();
        plain.set_size(9).unset_bold().set_color(0x40_4040);
        let time = &table.columns[0];
        // A date axis has no unit under a day, and would merge the rows of each day.
        let x_axis = chart.x_axis().set_text_axis(true).set_num_format(label_format(time.kind));
        x_axis.set_name(time.name.as_str()).set_name_font(&plain).set_font(&plain);
        let interval = label_interval(time.kind, table.rows);
        x_axis.set_label_interval(interval).set_tick_interval(interval);

        let counts = table.columns[self.columns.start].kind == Kind::Count;
        let values = if counts { "#,##0" } else { "0%" };
        if counts && peak < 10.0 {
            // Left alone, the axis would count in fractions of an event.
            chart.y_axis().set_major_unit(1).set_max(peak + 1.0);
        }
        let y_axis = chart.y_axis().set_name(self.unit).set_name_font(&plain).set_font(&plain);
        y_axis
            .set_min(0)
            .set_num_format(values)
            .set_major_gridlines_line(ChartLine::new().set_color(GRID));

        chart.title().set_name(self.title).set_font(ChartFont::new().set_size(12).set_bold());
        match self.columns.len() {
            1 => chart.legend().set_hidden(),
            _ => chart.legend().set_position(ChartLegendPosition::Top),
        };
        chart.set_alt_text(self.title).set_width(WIDTH).set_height(HEIGHT);
        chart
    }
}

fn label_format(kind: Kind) -> &'static str {
    match kind {
        Kind::Time(Every::Second) => "hh:mm:ss",
        Kind::Time(Every::Minute | Every::Hour) => "d mmm hh:mm",
        Kind::HourOfDay => "h",
        _ => kind.number_format(),
    }
}

/// A round number of rows between labels, so that labels fall on the same minute, hour or weekday.
fn label_interval(kind: Kind, rows: usize) -> u16 {
    let steps: &[usize] = match kind {
        Kind::Time(Every::Second | Every::Minute) => {
            &[1, 2, 5, 10, 15, 30, 60, 180, 360, 720, 1440]
        }
        Kind::HourOfDay => return 1,
        Kind::Time(Every::Day) => &[1, 2, 7],
        Kind::Time(Every::Month) => &[1, 2, 3, 6, 12],
        _ => &[1, 2, 3, 6, 12, 24],
    };
    let least = rows.div_ceil(MAX_LABELS);
    let step = steps.iter().copied().find(|&step| step >= least);
    // Excel takes no interval over 31,999.
    step.unwrap_or_else(|| least.next_multiple_of(steps[steps.len() - 1])).min(31_680) as u16
}
