# Prints the krew manifest of a release, with an entry for each archive that was built.
#
#   awk -v version=VERSION -v url=FOLDER -f render.awk checksums.txt krew.yaml

FILENAME == ARGV[1] { sums[$2] = $1; next }

/^#/ { next }

$1 == "version:" { $0 = "  version: " version }

$2 == "uri:" {
	archive = $3
	sub(/.*\//, "", archive)
	sub(/v0\.0\.0/, version, archive)
	unbuilt = !(archive in sums)
	$0 = "    - uri: " url "/" archive
}

unbuilt { next }

$1 == "sha256:" {
	$0 = "      sha256: \"" sums[archive] "\""
	delete sums[archive]
}

{ print }

END {
	for (archive in sums) {
		print ARGV[2] " has no entry for " archive > "/dev/stderr"
		exit 1
	}
}
