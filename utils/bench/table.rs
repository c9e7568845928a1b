//! Results as Markdown tables, ready for the manual.

use std::fmt;

pub struct Table {
    title: String,
    columns: &'static [&'static str],
    ratios: &'static [Ratio],
    rows: Vec<(String, Vec<Cell>)>,
}

/// A further column: one column divided by another, with the geometric mean below.
pub struct Ratio(pub &'static str, pub &'static str);

#[derive(Clone, Copy)]
pub enum Cell {
    Compared(f64),
    /// Shown in parentheses, and left out of ratios and means.
    Aside(f64),
    Empty,
}

impl From<f64> for Cell {
    fn from(figure: f64) -> Cell {
        Cell::Compared(figure)
    }
}

impl Cell {
    fn text(self) -> String {
        match self {
            Cell::Compared(figure) => format!("{figure:.1}"),
            Cell::Aside(figure) => format!("({figure:.1})"),
            Cell::Empty => String::new(),
        }
    }

    fn over(self, below: Cell) -> Option<f64> {
        match (self, below) {
            (Cell::Compared(above), Cell::Compared(below)) => Some(above / below),
            _ => None,
        }
    }
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        columns: &'static [&'static str],
        ratios: &'static [Ratio],
    ) -> Table {
        Table { title: title.into(), columns, ratios, rows: Vec::new() }
    }

    pub fn add(&mut self, name: &str, figures: &[impl Into<Cell> + Copy]) {
        assert_eq!(figures.len(), self.columns.len());
        self.rows.push((name.to_owned(), figures.iter().map(|&figure| figure.into()).collect()));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Every column from its heading down, all of one length.
    fn cells(&self) -> Vec<Vec<String>> {
        let has_means = self.rows.len() > 1 && !self.ratios.is_empty();
        let column = |heading: &str, body: Vec<String>, mean: String| -> Vec<String> {
            [heading.to_owned()].into_iter().chain(body).chain(has_means.then_some(mean)).collect()
        };
        let names = self.rows.iter().map(|(name, _)| name.clone()).collect();
        let mut cells = vec![column("", names, "geometric mean".to_owned())];
        for (index, heading) in self.columns.iter().enumerate() {
            let figures = self.rows.iter().map(|(_, figures)| figures[index].text()).collect();
            cells.push(column(heading, figures, String::new()));
        }
        for Ratio(above, below) in self.ratios {
            let ratios: Vec<_> =
                self.figures(above).zip(self.figures(below)).map(|(a, b)| a.over(b)).collect();
            let text = |ratio: Option<f64>| ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
            let mean = text(geometric_mean(ratios.iter().flatten().copied().collect()));
            cells.push(column(&format!("{above} / {below}"), ratios.into_iter().map(text).collect(), mean));
        }
        cells
    }

    fn figures(&self, heading: &str) -> impl Iterator<Item = Cell> {
        let index = self.columns.iter().position(|&other| other == heading).expect("a ratio names columns");
        self.rows.iter().map(move |(_, figures)| figures[index])
    }
}

fn geometric_mean(ratios: Vec<f64>) -> Option<f64> {
    (!ratios.is_empty()).then(|| ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut cells = self.cells();
        for column in &mut cells {
            let width = column.iter().map(String::len).fold(2, usize::max);
            column.insert(1, format!("{:->width$}", ":"));
            column.iter_mut().for_each(|cell| *cell = format!("{cell:>width$}"));
        }
        writeln!(f, "\n### {}\n", self.title)?;
        for row in 0..cells[0].len() {
            let line: Vec<_> = cells.iter().map(|column| column[row].as_str()).collect();
            writeln!(f, "| {} |", line.join(" | "))?;
        }
        Ok(())
    }
}
