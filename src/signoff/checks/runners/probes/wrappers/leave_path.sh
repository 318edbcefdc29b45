# Takes the folder $wrappers off PATH, so that a wrapper finds the real program.
# If it stayed, a version manager that searches PATH itself would start the wrapper again, without end.
rest=":$PATH:"
while [ "${rest#*":$wrappers:"}" != "$rest" ]; do
    rest="${rest%%":$wrappers:"*}:${rest#*":$wrappers:"}"
done
rest=${rest#:}
PATH=${rest%:}
