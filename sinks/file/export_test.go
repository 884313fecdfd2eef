package file

import "github.com/pgwake/pgwake/sinks"

// Abandon leaves the files as a killed process would.
func Abandon(s sinks.Sink) { s.(*sink).out.release() }

// DieWriting is killed after writing n bytes of lines, which go through seq.
func DieWriting(s sinks.Sink, lines []byte, seq uint64, n int) error {
	out := &s.(*sink).out
	defer out.release()
	out.journal.Writing = out.journal.Written.after(lines, seq)
	if err := out.journal.save(); err != nil {
		return err
	}
	_, err := out.file.Write(lines[:n])
	return err
}

// JournalPath and TornPath name the files beside path.
func JournalPath(path string) string { return beside(path, ".cursor") }
func TornPath(path string) string    { return beside(path, ".torn") }

// Reboot makes the journal date from before the kernel started.
func Reboot(path string) error {
	var j journal
	if err := j.open(JournalPath(path)); err != nil {
		return err
	}
	defer j.file.Close()
	j.Boot = "an earlier boot"
	return j.save()
}
