//go:build linux

package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// series has a delay, in seconds, for each size.
type series struct {
	name, colour string
	// dashed also puts the labels beneath the line.
	dashed bool
	values []float64
}

// chart draws delay against the number of routes as an SVG, with both axes logarithmic.
func chart(sizes []int, lines []series) []byte {
	const width, height, left, right, top, bottom, inset = 720.0, 400.0, 70.0, 560.0, 50.0, 345.0, 35.0
	low, high := math.Inf(1), math.Inf(-1)
	for _, line := range lines {
		low, high = min(low, slices.Min(line.values)), max(high, slices.Max(line.values))
	}
	low, high = math.Floor(math.Log10(low/1.5)), math.Ceil(math.Log10(high*1.5))
	y := func(value float64) float64 { return bottom - (bottom-top)*(math.Log10(value)-low)/(high-low) }
	span := max(math.Log(float64(sizes[len(sizes)-1])/float64(sizes[0])), 1e-9)
	x := func(i int) float64 {
		return left + inset + (right-left-2*inset)*math.Log(float64(sizes[i])/float64(sizes[0]))/span
	}

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	label := func(x, y float64, anchor, colour, text string) {
		draw(`<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`, x, y, anchor, colour, text)
	}
	const title, ink = "Time from creating an Ingress until it is served", "#374151"
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %g" width="%[1]g" font-family="sans-serif" font-size="13" role="img">`, width, height)
	draw(`<title>%s</title><rect width="100%%" height="100%%" fill="#fff"/>`, title)
	draw(`<text x="%g" y="28" font-size="16" font-weight="bold" fill="#111827">%s</text>`, left, title)
	for power := low; power <= high; power++ {
		value := math.Pow(10, power)
		draw(`<path d="M%g %.1fH%g" stroke="#e5e7eb"/>`, left, y(value), right)
		label(left-8, y(value)+4, "end", ink, seconds(value))
	}
	for i, size := range sizes {
		label(x(i), bottom+20, "middle", ink, count(size))
	}
	label((left+right)/2, bottom+42, "middle", ink, "Routes in the cluster (both axes are logarithmic)")
	for _, line := range lines {
		dashes, shift, points := "none", -9.0, ""
		if line.dashed {
			dashes, shift = "5 4", 18
		}
		for i, value := range line.values {
			points += fmt.Sprintf("%.1f,%.1f ", x(i), y(value))
			draw(`<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, x(i), y(value), line.colour)
			label(x(i), y(value)+shift, "middle", line.colour, seconds(value))
		}
		draw(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`, points, line.colour, dashes)
		label(right+8, y(line.values[len(sizes)-1])+shift/2+2, "start", line.colour, line.name)
	}
	draw("</svg>")
	return svg.Bytes()
}
