package main

import (
	"math"
	"os"
)

// peakMegabytes is not known on Windows.
func peakMegabytes(*os.ProcessState) float64 { return math.NaN() }
