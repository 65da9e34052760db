# Inside the program. It borrows the checker's vector clocks.
add_library(brood_stale STATIC stale.c views.c)
target_link_libraries(brood_stale PUBLIC brood_check)
