//go:build unix

package main

import (
	"cmp"
	"fmt"
	"html"
	"strings"
	"unicode/utf8"

	"example.com/kubectl-seldon/test/cmd/screenshot/terminal"
)

// Sizes are in pixels.
const (
	cellWidth, cellHeight = 8.4, 19.0
	margin, titleBar      = 16.0, 34.0
	foreground            = "#d8dee6"
)

const window = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]v" height="%[2]v" viewBox="0 0 %[1]v %[2]v" role="img"
 font-size="14" font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace">
<title>%[3]s</title>
<rect width="100%%" height="100%%" rx="8" fill="#14171c"/>
<path d="M0 %[4]vH%[1]v" stroke="#2b3038"/>
<text x="%[5]v" y="22" fill="%[6]s">$ %[3]s</text>
`

// strokes are the box-drawing characters as paths from the centre of a cell. A font's own would not join up.
var strokes = map[rune]string{
	'─': "m-4.2 0h8.4",
	'│': "m0-9.5v19",
	'├': "h4.2m-4.2-9.5v19",
	'└': "m0-9.5v9.5h4.2",
}

// svg draws a screen as a window.
func svg(screen terminal.Screen, title string) string {
	w, h := width*cellWidth+2*margin, height*cellHeight+titleBar+1.5*margin
	var b, lines strings.Builder
	fmt.Fprintf(&b, window, int(w), int(h), html.EscapeString(title), titleBar, margin, foreground)
	for y, row := range screen.Rows {
		middle := titleBar + margin/2 + (float64(y)+0.5)*cellHeight
		for x := 0; x < len(row); {
			left, run := margin+float64(x)*cellWidth, word(row[x:])
			switch stroke, drawn := strokes[row[x].Rune]; {
			case drawn:
				fmt.Fprintf(&lines, "M%.1f %.1f%s", left+cellWidth/2, middle, stroke)
			case run != " ":
				b.WriteString(text(run, row[x].Style, left, middle+5))
			}
			x += utf8.RuneCountInString(run)
		}
	}
	fmt.Fprintf(&b, "<path d=\"%s\" fill=\"none\" stroke=\"#4d535c\" stroke-linecap=\"square\"/>\n</svg>\n", &lines)
	return b.String()
}

// word returns the cells at the start that can be placed as one. Symbols are placed
// singly, since a viewer may take them from another font, of another width.
func word(cells []terminal.Cell) string {
	ordinary := func(c terminal.Cell) bool { return c.Rune > ' ' && c.Rune < utf8.RuneSelf && c.Style == cells[0].Style }
	runes := []rune{cells[0].Rune}
	for ordinary(cells[0]) && len(runes) < len(cells) && ordinary(cells[len(runes)]) {
		runes = append(runes, cells[len(runes)].Rune)
	}
	return string(runes)
}

func text(run string, style terminal.Style, x, y float64) string {
	attributes := fmt.Sprintf(`x="%.1f" y="%.1f" fill="%s"`, x, y, cmp.Or(style.Colour, foreground))
	if style.Bold {
		attributes += ` font-weight="bold"`
	}
	if cells := utf8.RuneCountInString(run); cells > 1 {
		attributes += fmt.Sprintf(` textLength="%.1f"`, float64(cells)*cellWidth)
	}
	return fmt.Sprintf("<text %s>%s</text>\n", attributes, html.EscapeString(run))
}
