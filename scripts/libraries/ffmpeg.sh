# shellcheck shell=bash disable=SC2034,SC2054
# What the bundled FFmpeg holds: only LGPL code, and no other library but zlib.
# docs/reference/media.md lists it for users.
ffmpeg_options=(
  --disable-everything --disable-avfilter --disable-postproc --disable-iamf
  --enable-pthreads --enable-network --enable-v4l2-m2m --enable-indev=v4l2

  # libcurl carries all HTTP and TLS. But the HLS demuxer asks for no part whose scheme FFmpeg does not know, so
  # https is kept as a name, without the TLS library that it would select.
  --enable-protocol=tcp,http,https --env=https_protocol_select=tcp_protocol

  --enable-demuxer=mov,matroska,avi,asf,flv,live_flv,mpegts,mpegps,mxf,ogg,dhav,ivf,nut,hls,rtsp,mpjpeg
  --enable-demuxer=h264,hevc,m4v,mpegvideo,mjpeg,yuv4mpegpipe,gif,apng
  --enable-demuxer=image_{bmp,j2k,jpeg,pam,pbm,pgm,png,ppm,tiff,webp}_pipe
  --enable-demuxer=wav,w64,aiff,flac,mp3,aac,ac3,eac3
  --enable-demuxer=concat,sdp,image_svg_pipe  # Only to be refused by name.

  --enable-decoder=h264,hevc,vp8,vp9,mjpeg,mpeg1video,mpeg2video,mpeg4,h263,flv,msmpeg4v2,msmpeg4v3,wmv1,wmv2,wmv3,vc1
  --enable-decoder=theora,prores,ffv1,qtrle,rawvideo,h264_v4l2m2m,hevc_v4l2m2m,vp9_v4l2m2m
  --enable-decoder=png,apng,bmp,gif,tiff,webp,targa,jpeg2000,pam,pbm,pgm,ppm
  --enable-decoder=aac,aac_latm,ac3,eac3,mp2float,mp3float,flac,alac,vorbis,opus,wmav2,adpcm_ima_wav,adpcm_ms
  --enable-decoder=pcm_{u8,s8,alaw,mulaw} --enable-decoder=pcm_{s16,s24,s32,f32,f64}{le,be}

  --enable-parser=h264,hevc,vp8,vp9,mjpeg,mpegvideo,mpeg4video,h263,vc1,vp3,png,bmp,gif,webp,pnm,jpeg2000
  --enable-parser=aac,aac_latm,ac3,mpegaudio,flac,vorbis,opus
  --enable-bsf=extract_extradata

  --enable-encoder=png,mpeg4 --enable-muxer=mp4,rtsp
)

# Symbol versions of its own, so that nothing of it binds to another FFmpeg 7 in the process, such as OpenCV's.
ffmpeg_make_options=('VERSION_SCRIPT_POSTPROCESS_CMD=sed s/^LIB/INFERRY_LIB/')
