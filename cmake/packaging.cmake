include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The installed library is one archive. It takes in the static libraries that it was built with, so
# that its users need none of them; shared ones are named in its package files instead.
set(archive ${PROJECT_BINARY_DIR}/libreperf.a)
set(layers base format kernel symbols history unwind capture reading analysis live api)
list(TRANSFORM layers PREPEND reperf_)
set(script "create ${archive}\n")
foreach(layer ${layers})
  string(APPEND script "addlib $<TARGET_FILE:${layer}>\n")
endforeach()
set(REPERF_LINK_FLAGS "")
foreach(name dw elf iberty lzma zstd z ${REPERF_ABSL_PARTS})
  if(REPERF_${name}_LIBRARY MATCHES "\\.a$")
    string(APPEND script "addlib ${REPERF_${name}_LIBRARY}\n")
  else()
    string(APPEND REPERF_LINK_FLAGS "-l${name} ")
  endif()
endforeach()
string(APPEND REPERF_LINK_FLAGS "-pthread -ldl")
file(GENERATE OUTPUT ${archive}.mri CONTENT "${script}save\nend\n")
add_custom_command(OUTPUT ${archive} COMMAND ${CMAKE_AR} -M <${archive}.mri DEPENDS ${layers})
add_custom_target(library ALL DEPENDS ${archive})
if(REPERF_SANITIZERS)
  set_target_properties(library PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/reperf)
file(RELATIVE_PATH REPERF_PKGCONFIG_TO_PREFIX /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/reperf.pc.in reperf.pc @ONLY)
configure_package_config_file(cmake/reperf-config.cmake.in reperf-config.cmake
  INSTALL_DESTINATION ${cmake_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
# What was written against one release works with every later one.
write_basic_package_version_file(reperf-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS reperf)
install(FILES ${archive} TYPE LIB)
install(DIRECTORY include/reperf TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/reperf.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/reperf-config.cmake
  ${PROJECT_BINARY_DIR}/reperf-config-version.cmake DESTINATION ${cmake_dir})
install(FILES CHANGELOG.md LICENSE NOTICE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES packaging/reperf-agent.service DESTINATION lib/systemd/system)
foreach(package libabsl-dev libdw-dev libfmt-dev libiberty-dev liblzma-dev libncurses-dev
    libprotozero-dev libzstd-dev llvm-19-dev nlohmann-json3-dev zlib1g-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright terms)
  install(FILES ${terms} DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party RENAME ${package} OPTIONAL)
endforeach()

# The program writes its own manual pages and completions, so a cross build has none.
if(NOT CMAKE_CROSSCOMPILING)
  set(manual ${PROJECT_BINARY_DIR}/share)
  add_custom_command(OUTPUT ${manual}/man/man1/reperf.1
    COMMAND reperf help --write ${manual} DEPENDS reperf)
  add_custom_target(manual ALL DEPENDS ${manual}/man/man1/reperf.1)
  install(DIRECTORY ${manual}/ DESTINATION ${CMAKE_INSTALL_DATADIR})
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME reperf-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The reperf project")
set(CPACK_PACKAGE_DESCRIPTION
  "Counts and samples events, records and reads perf.data, and explains where a\nprogram, a machine or a KVM guest spends its time.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
file(STRINGS ${REPERF_libcapstone-dev_INCLUDE}/capstone/capstone.h capstone REGEX "define CS_API_MAJOR")
string(REGEX MATCH "[0-9]+" capstone "${capstone}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcapstone${capstone}, libdebuginfod1, libpfm4")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcurl4, libmicrohttpd12")
include(CPack)
