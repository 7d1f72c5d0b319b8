# Joins the report's sources into one page, as a string literal in OUTPUT.
cmake_minimum_required(VERSION 3.25)

file(READ ${CMAKE_CURRENT_LIST_DIR}/style.css style)
foreach(part elements charts code timeline compare main)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${part}.js text)
  string(APPEND script "${text}\n")
endforeach()
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
file(WRITE ${OUTPUT} "R\"page(${page})page\"\n")
