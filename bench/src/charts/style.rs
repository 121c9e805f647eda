//! What all charts share.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub type Panel<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xeb);
pub const PEER: RGBColor = RGBColor(0xa8, 0xb0, 0xba);
pub const LINES: [RGBColor; 4] =
    [OURS, RGBColor(0xe0, 0x80, 0x20), RGBColor(0x50, 0x58, 0x60), PEER];
pub const LEGEND: u32 = 200;
pub const PANEL: (u32, u32) = (480, 210);

pub fn text(size: u32, anchor: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", size)).pos(Pos::new(anchor, VPos::Center))
}
