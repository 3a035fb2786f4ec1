# cmake -DINPUT=FILE -DOUTPUT=FILE.c -DSYMBOL=NAME -P Embed.cmake
file(READ ${INPUT} bytes HEX)
string(REPEAT "." 48 line)
string(REGEX REPLACE "(${line})" "\\1\"\n\"" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${OUTPUT} "const char ${SYMBOL}[] =\n\"${bytes}\";\n")
