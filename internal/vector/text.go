package vector

// indices reads the features " INDEX:1" that text starts with, and returns how many they are and how
// long. Each index has up to eight digits, and is at least least, or above the one before. It may stop
// early near the end of keys or text.
func indices(keys []uint64, text []byte, least uint64) (count, length int) {
	for count < len(keys) && length+13 <= len(text) && text[length] == ' ' {
		index, end := uint64(0), length+1
		for ; end < length+9 && text[end]-'0' <= 9; end++ {
			index = 10*index + uint64(text[end]-'0')
		}
		if end == length+1 || text[end] != ':' || text[end+1] != '1' || text[end+2] != ' ' && text[end+2] != '\n' || index < least {
			break
		}
		keys[count], least = index, index+1
		count, length = count+1, end+2
	}
	return count, length
}
