package saved

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// BenchmarkSaves has its blobs in memory, and so measures all but the store.
func BenchmarkSaves(b *testing.B) {
	for _, files := range []int{5000, 50_000} {
		bucket := newMemory()
		f := folderAt(bucket, b.TempDir())
		for i := range files {
			put(b, f, fmt.Sprintf("p%d/d%d/f%d.go", i/1000, i/20, i), fmt.Appendf(nil, "%s%x", strings.Repeat("a line of code\n", 200), noise(byte(i), 500+i/256)))
		}
		f = settle(b, f)
		saves := func(name string, before func(turn int) *Folder) {
			b.Run(fmt.Sprint(files, "/", name), func(b *testing.B) {
				for turn := 0; b.Loop(); turn++ {
					f := before(turn)
					save(b, f)
					b.ReportMetric(float64(f.Bucket.(*memory).puts), "blobs")
					b.ReportMetric(float64(f.Bucket.(*memory).sent), "bytes")
				}
			})
		}
		saves("first", func(int) *Folder { return folderAt(newMemory(), f.Dir) })
		saves("unchanged", func(int) *Folder { return f })
		saves("one file", func(turn int) *Folder {
			put(b, f, "p0/d0/f0.go", fmt.Append(nil, turn))
			return f
		})
		b.Run(fmt.Sprint(files, "/restore"), func(b *testing.B) {
			for b.Loop() {
				restored, err := restore(b, bucket, f.last.Root)
				must(b, err)
				b.StopTimer()
				must(b, os.RemoveAll(restored.Dir))
				b.StartTimer()
			}
		})
	}
}
