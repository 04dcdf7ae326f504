//! One sheet: a title, notes, a table that is filled cell by cell, and charts beside it.

use pampero::formats::{Day, LocalTime};
use rust_xlsxwriter::{Format, FormatAlign, Workbook, Worksheet, XlsxError};

use super::Every;
use super::chart::{self, Plot};

pub(super) const HEADER_ROW: u32 = 4;
/// The rows of a sheet that are below the table's header.
pub(super) const MAX_ROWS: usize = (1 << 20) - HEADER_ROW as usize - 1;

/// Larger tables go through a temporary file. Smaller ones are kept in memory, which lets their
/// charts carry a copy of the values for previews.
const MAX_CELLS_IN_MEMORY: usize = 100_000;
/// What a cell holds. No text has more characters than bytes.
const MAX_TEXT: usize = 32_767;
/// Excel's number for 1970-01-01.
const EXCEL_EPOCH: f64 = 25_569.0;
/// Excel's calendar is wrong or absent before 1900-03-01.
const FIRST_EXCEL_DATE: f64 = 61.0;
const ROW_PIXELS: u32 = 20;
const A4: u8 = 9;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Time(Every),
    HourOfDay,
    Offset,
    Count,
    Share,
    Text,
}

impl Kind {
    pub(super) fn number_format(self) -> &'static str {
        match self {
            Self::Time(Every::Second) => "yyyy-mm-dd hh:mm:ss",
            Self::Time(Every::Minute | Every::Hour) => "yyyy-mm-dd hh:mm",
            Self::Time(Every::Day) => "yyyy-mm-dd",
            Self::Time(Every::Month) => "yyyy-mm",
            Self::HourOfDay => "hh:mm",
            Self::Offset => "+0.00;-0.00;0.00",
            Self::Count => "#,##0",
            Self::Share => "0.0%",
            Self::Text => "@",
        }
    }

    fn alignment(self) -> FormatAlign {
        match self {
            Self::Time(_) | Self::HourOfDay => FormatAlign::Left,
            Self::Offset | Self::Count | Self::Share => FormatAlign::Right,
            Self::Text => FormatAlign::Center,
        }
    }

    fn width(self) -> u8 {
        match self {
            Self::Time(every) if every.is_within_day() => 20,
            Self::Text => 42,
            _ => 14,
        }
    }
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
}

impl Column {
    pub(super) fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }

    pub(super) fn time(every: Every) -> Self {
        let mut name = every.to_string();
        name[..1].make_ascii_uppercase();
        Self::new(name, Kind::Time(every))
    }
}

/// What a sheet is to hold.
pub(super) struct Table<'a> {
    pub(super) name: &'a str,
    pub(super) title: &'a str,
    pub(super) notes: &'a [&'a str; 2],
    pub(super) columns: Vec<Column>,
    pub(super) rows: usize,
}

pub(super) struct Sheet<'a> {
    worksheet: &'a mut Worksheet,
    table: Table<'a>,
    formats: Vec<Format>,
    /// The largest number in each column.
    peaks: Vec<f64>,
    cells: usize,
    charts: u32,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(workbook: &'a mut Workbook, table: Table<'a>) -> Result<Self, XlsxError> {
        let worksheet = if table.rows * table.columns.len() > MAX_CELLS_IN_MEMORY {
            workbook.add_worksheet_with_constant_memory()?
        } else {
            workbook.add_worksheet()
        };
        worksheet.set_name(table.name)?.set_screen_gridlines(false);
        worksheet
            .set_paper_size(A4)
            .set_print_fit_to_pages(1, 0)
            .set_margins(0.5, 0.5, 0.5, 0.5, 0.3, 0.3);
        worksheet.set_row_height(0, 24)?;
        worksheet.write_string_with_format(
            0,
            0,
            table.title,
            &Format::new().set_bold().set_font_size(16),
        )?;
        for (row, note) in (1..).zip(table.notes) {
            worksheet.write_string_with_format(
                row,
                0,
                *note,
                &Format::new().set_font_color(0x59_5959),
            )?;
        }
        if table.rows == 0 {
            worksheet.write_string(HEADER_ROW, 0, "The store has nothing for this range.")?;
        } else {
            write_header(worksheet, &table.columns)?;
        }
        let format = |kind: Kind| {
            Format::new().set_num_format(kind.number_format()).set_align(kind.alignment())
        };
        let formats = table.columns.iter().map(|column| format(column.kind)).collect();
        let peaks = vec![0.0; table.columns.len()];
        Ok(Self { worksheet, table, formats, peaks, cells: 0, charts: 0 })
    }

    /// Cells fill each row from left to right.
    fn next_cell(&mut self) -> (u32, u16) {
        let (row, column) = (self.cells / self.formats.len(), self.cells % self.formats.len());
        self.cells += 1;
        (HEADER_ROW + 1 + row as u32, column as u16)
    }

    pub(super) fn number(&mut self, value: f64) -> Result<(), XlsxError> {
        let (row, column) = self.next_cell();
        let peak = &mut self.peaks[usize::from(column)];
        *peak = peak.max(value);
        self.worksheet
            .write_number_with_format(row, column, value, &self.formats[usize::from(column)])
            .map(drop)
    }

    /// Always a string cell, so nothing in `text` can become a formula or a link.
    pub(super) fn text(&mut self, text: &str) -> Result<(), XlsxError> {
        let (row, column) = self.next_cell();
        self.worksheet
            .write_string_with_format(row, column, fit(text), &self.formats[usize::from(column)])
            .map(drop)
    }

    /// A share of nothing is left blank.
    pub(super) fn share(&mut self, part: f64, whole: f64) -> Result<(), XlsxError> {
        if whole > 0.0 { self.number(part / whole) } else { self.text("") }
    }

    pub(super) fn time(&mut self, time: LocalTime) -> Result<(), XlsxError> {
        let days = time.seconds() as f64 / Day::SECONDS as f64 + EXCEL_EPOCH;
        if days >= FIRST_EXCEL_DATE {
            self.number(days)
        } else {
            self.text(&time.day().to_string())
        }
    }

    /// Adds a chart to the right of the table, under any earlier one.
    pub(super) fn plot(&mut self, plot: Plot<'_>) -> Result<(), XlsxError> {
        if self.table.rows > 0 {
            let row = HEADER_ROW + 1 + self.charts * (chart::HEIGHT / ROW_PIXELS + 1);
            let column = self.table.columns.len() as u16;
            let peak = self.peaks[plot.columns.clone()].iter().copied().fold(0.0, f64::max);
            self.worksheet.set_landscape();
            self.worksheet.insert_chart_with_offset(
                row,
                column,
                &plot.chart(&self.table, peak),
                24,
                4,
            )?;
            self.charts += 1;
        }
        Ok(())
    }
}

fn write_header(worksheet: &mut Worksheet, columns: &[Column]) -> Result<(), XlsxError> {
    let header = Format::new().set_bold().set_font_color(0xff_ffff).set_background_color(0x1f_3864);
    let header = header.set_text_wrap().set_align(FormatAlign::VerticalCenter);
    worksheet.set_row_height(HEADER_ROW, 32)?;
    for (index, Column { name, kind }) in (0..).zip(columns) {
        worksheet.set_column_width(index, kind.width())?;
        worksheet.write_string_with_format(
            HEADER_ROW,
            index,
            fit(name),
            &header.clone().set_align(kind.alignment()),
        )?;
    }
    worksheet.set_freeze_panes(HEADER_ROW + 1, 0)?.set_repeat_rows(HEADER_ROW, HEADER_ROW)?;
    Ok(())
}

fn fit(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}
